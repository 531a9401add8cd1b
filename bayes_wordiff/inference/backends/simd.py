"""SIMD linear algebra for numba, with one word in each of `SIMD_WIDTH` lanes.

A `SimdVector` value is a scalar or a vector in which every entry holds one number per word. LLVM maps each entry to
vector registers, so code that reads as the algebra for one word runs as SIMD instructions. Numba's auto-vectoriser
cannot do that for a recursion over days.

`+ - * /` act elementwise, and broadcast scalars and Python numbers. `@` is the dot product. A symmetric matrix is too
large for the registers, so it is an array of scalars (its lower triangle in row-major order), which
`multiply_symmetric` and `update_symmetric` traverse once.

A value has the precision, single or double, of the table that it was loaded from. A Python number is converted to the
precision of the other operand, and mixed precision gives double. A table is a C-contiguous 2-D float array.
"""

import functools
import itertools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numba.np.arrayobj import populate_array

SIMD_WIDTH = 8

_INT32 = ir.IntType(32)
_ALIGNMENT = 8 * SIMD_WIDTH  # the bytes of a double-precision register
_CONTRACT_FLAGS = ("contract",)  # allows fused multiply-add and no other fast-math optimisation


class SimdVector(types.Type):
    """The numba type of a vector of `size` entries with `bits` bits per lane. A scalar has a `size` of 1."""

    def __init__(self, size: int, bits: int) -> None:
        self.size, self.bits, self.byte_count = size, bits, size * SIMD_WIDTH * bits // 8
        self.register = ir.VectorType(ir.DoubleType() if bits == 64 else ir.FloatType(), SIMD_WIDTH)
        super().__init__(f"SimdVector({size}, {bits})")


@register_model(SimdVector)
class _SimdVectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: SimdVector) -> None:
        super().__init__(manager, numba_type, ir.ArrayType(numba_type.register, numba_type.size))


def _emit_splat(builder: ir.IRBuilder, number: ir.Value) -> ir.Value:
    """Emit a register that holds `number` in every lane."""
    first_lane = builder.insert_element(ir.VectorType(number.type, SIMD_WIDTH)(ir.Undefined), number, _INT32(0))
    return builder.shuffle_vector(first_lane, first_lane, ir.VectorType(_INT32, SIMD_WIDTH)(None))


def _extract_entries(builder: ir.IRBuilder, value: ir.Value) -> list[ir.Value]:
    return [builder.extract_value(value, index) for index in range(value.type.count)]


def _convert_operand(
    context: Any, builder: ir.IRBuilder, numba_type: Any, value: ir.Value, result_type: SimdVector
) -> list[ir.Value]:
    """Return the entries of a `SimdVector` or a Python number, in the precision of `result_type`."""
    if not isinstance(numba_type, SimdVector):
        return [_emit_splat(builder, context.cast(builder, value, numba_type, types.Float(f"float{result_type.bits}")))]
    convert = builder.fpext if numba_type.bits < result_type.bits else builder.fptrunc
    return [convert(entry, result_type.register) for entry in _extract_entries(builder, value)]


def _call_llvm_intrinsic(builder: ir.IRBuilder, name: str, value: ir.Value) -> ir.Value:
    name = f"llvm.{name}.v{SIMD_WIDTH}{value.type.element.intrinsic_name}"
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(value.type, [value.type]), name)
    return builder.call(function, [value])


def _register_operation(
    function: Any, arity: int, emit: Callable[..., list[ir.Value]], size: int = 0, bits: int = 0
) -> None:
    """Register `function` with numba for `SimdVector` operands. `emit` maps the operands' entries to the result's.

    Where `size` or `bits` is 0, the result has the largest size or precision of the operands.
    """

    def infer_type(*numba_types: Any) -> SimdVector | None:
        vector_types = [numba_type for numba_type in numba_types if isinstance(numba_type, SimdVector)]
        if vector_types and all(isinstance(numba_type, SimdVector | types.Number) for numba_type in numba_types):
            return SimdVector(
                size or max(numba_type.size for numba_type in vector_types),
                bits or max(numba_type.bits for numba_type in vector_types),
            )
        return None

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        pairs = zip(signature.args, values, strict=True)
        operands = [_convert_operand(context, builder, *pair, signature.return_type) for pair in pairs]
        return cgutils.pack_array(builder, emit(builder, *operands))

    if arity == 1:
        type_callable(function)(lambda _: lambda value: infer_type(value))
        lower_builtin(function, SimdVector)(lower)
    else:
        type_callable(function)(lambda _: lambda left, right: infer_type(left, right))
        for numba_types in (SimdVector, SimdVector), (SimdVector, types.Number), (types.Number, SimdVector):
            lower_builtin(function, *numba_types)(lower)


def _register_elementwise(function: Any, arity: int, emit: Callable[..., ir.Value]) -> None:
    """Register an elementwise `function` that broadcasts scalars. `emit` computes one entry."""

    def broadcast(builder: ir.IRBuilder, *operands: list[ir.Value]) -> list[ir.Value]:
        entry_count = max(map(len, operands))
        columns = [entries * entry_count if len(entries) == 1 else entries for entries in operands]
        return [emit(builder, *row) for row in zip(*columns, strict=True)]

    _register_operation(function, arity, broadcast)


def _emit_multiply_add(builder: ir.IRBuilder, total: ir.Value | None, left: ir.Value, right: ir.Value) -> ir.Value:
    """Emit `total + left * right`, or only the product if `total` is None."""
    product = builder.fmul(left, right, flags=_CONTRACT_FLAGS)
    return product if total is None else builder.fadd(total, product, flags=_CONTRACT_FLAGS)


def _emit_dot(builder: ir.IRBuilder, left: list[ir.Value], right: list[ir.Value]) -> list[ir.Value]:
    # Two partial sums halve the latency of the result, on which the recursion's next iteration depends.
    partial_sums = [None, None]
    for index, pair in enumerate(zip(left, right, strict=True)):
        partial_sums[index % 2] = _emit_multiply_add(builder, partial_sums[index % 2], *pair)
    return [builder.fadd(*partial_sums)]


# Numba dispatches on a function's identity, so these bodies are empty. The implementations are registered below.
def _floor_log2(value: Any) -> Any:
    """Return the binary exponent of a positive number."""


def _exp2(exponent: Any) -> Any:
    """Return 2 to the power of an integer-valued `exponent`."""


def to_double(value: Any) -> Any:
    """Convert `value` to double precision, which a long sum requires."""


def to_single(value: Any) -> Any:
    """Round `value` to single precision."""


def sum_entries(vector: Any) -> Any:
    """Return the sum of a vector's entries."""


def _get_float_layout(register: ir.VectorType) -> tuple[ir.Constant, ir.Constant, ir.Constant]:
    """Return registers with the mantissa's bit count m, with 2^m, and with 2^m plus the exponent bias."""
    bits, mantissa, bias = (64, 52, 1023) if register.element == ir.DoubleType() else (32, 23, 127)
    shift = ir.VectorType(ir.IntType(bits), SIMD_WIDTH)([mantissa] * SIMD_WIDTH)
    return shift, register([2.0**mantissa] * SIMD_WIDTH), register([2.0**mantissa + bias] * SIMD_WIDTH)


def _emit_floor_log2(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    # This inverts `_emit_exp2`. Without AVX-512, an integer-to-float conversion would not be vectorised.
    shift, power, offset = _get_float_layout(value.type)
    shifted = builder.or_(builder.lshr(builder.bitcast(value, shift.type), shift), builder.bitcast(power, shift.type))
    return builder.fsub(builder.bitcast(shifted, value.type), offset)


def _emit_exp2(builder: ir.IRBuilder, exponent: ir.Value) -> ir.Value:
    # The offset leaves the biased exponent in the low bits, with no conversion to integers.
    shift, _, offset = _get_float_layout(exponent.type)
    return builder.bitcast(
        builder.shl(builder.bitcast(builder.fadd(exponent, offset), shift.type), shift), exponent.type
    )


for _function, _instruction in {
    operator.add: "fadd",
    operator.iadd: "fadd",
    operator.sub: "fsub",
    operator.mul: "fmul",
    operator.truediv: "fdiv",
}.items():
    _register_elementwise(
        _function, 2, lambda builder, a, b, name=_instruction: getattr(builder, name)(a, b, flags=_CONTRACT_FLAGS)
    )
_register_elementwise(min, 2, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), b, a))
_register_elementwise(max, 2, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), b, a))
_register_elementwise(operator.lt, 2, lambda builder, a, b: builder.uitofp(builder.fcmp_ordered("<", a, b), a.type))
_register_elementwise(operator.neg, 1, lambda builder, a: builder.fneg(a))
_register_elementwise(math.sqrt, 1, lambda builder, a: _call_llvm_intrinsic(builder, "sqrt", a))
_register_elementwise(round, 1, lambda builder, a: _call_llvm_intrinsic(builder, "rint", a))
_register_elementwise(_exp2, 1, _emit_exp2)
_register_elementwise(_floor_log2, 1, _emit_floor_log2)
_register_operation(operator.matmul, 2, _emit_dot, size=1)
_register_operation(sum_entries, 1, lambda builder, entries: [functools.reduce(builder.fadd, entries)], size=1)
_register_operation(to_double, 1, lambda _, entries: entries, bits=64)
_register_operation(to_single, 1, lambda _, entries: entries, bits=32)

# A SimdVector is never boxed as a Python object, so the functions that pass one need no wrappers.
compile_helper: Any = njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)
compile_inline: Any = njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True)
compile_borrowing: Any = njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)
"""For a function that allocates nothing. It skips the atomic instructions that count references to its arrays."""

_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, 0, -1))
_ATANH_SERIES = tuple(2 / power for power in range(19, 0, -2))
_LOG_2, _SQRT_2 = math.log(2), math.sqrt(2)


@intrinsic
def _is_single(_: Any, value: Any) -> Any:
    return types.boolean(value), lambda *_: ir.IntType(1)(value.bits == 32)


@compile_inline
def _evaluate_polynomial(coefficients: tuple[float, ...], x: Any) -> Any:
    """Evaluate a polynomial by Horner's rule. `coefficients` start with the highest power."""
    total = coefficients[0] * x + coefficients[1]
    for coefficient in coefficients[2:]:
        total = total * x + coefficient
    return total


@compile_inline
def _split_exp(x: Any) -> tuple[Any, Any]:
    """Return a power of two and a remainder such that exp(x) = power * (1 + remainder)."""
    limit = 40 if _is_single(x) else 300
    x = min(max(x, -limit), limit)
    exponent = round(x * (1 / _LOG_2))
    x = x - exponent * _LOG_2
    series = _evaluate_polynomial(_EXP_SERIES[-7:], x) if _is_single(x) else _evaluate_polynomial(_EXP_SERIES, x)
    return _exp2(exponent), x * series


@compile_inline
def exp(x: Any) -> Any:
    """Return exp(x), with x clipped at +-300 (+-40 in single precision) so that the square is a normal float."""
    power, remainder = _split_exp(x)
    return power * remainder + power


@compile_inline
def expm1(x: Any) -> Any:
    """Return exp(x) - 1 without cancellation near 0, with x clipped as in `exp`."""
    power, remainder = _split_exp(x)
    return power * remainder + (power - 1)


@compile_inline
def log(x: Any) -> Any:
    """Return the natural logarithm of a positive normal float."""
    exponent = _floor_log2(x * _SQRT_2)
    mantissa = x * _exp2(-exponent)
    ratio = (mantissa - 1) / (mantissa + 1)
    square = ratio * ratio
    series = (
        _evaluate_polynomial(_ATANH_SERIES[-5:], square)
        if _is_single(x)
        else _evaluate_polynomial(_ATANH_SERIES, square)
    )
    return exponent * _LOG_2 + ratio * series


def _infer_vector_type(table: Any, size: int = 1) -> SimdVector | None:
    """Return the type of `size` rows of a table of type `table`, or None if that is not a table type."""
    is_float_table = isinstance(table, types.Array) and isinstance(table.dtype, types.Float) and table.ndim == 2
    return SimdVector(size, table.dtype.bitwidth) if is_float_table and table.layout == "C" else None


def _get_row_address(context: Any, builder: ir.IRBuilder, numba_type: Any, table: ir.Value, row: ir.Value) -> ir.Value:
    """Return the address of a row of a table with any number of columns."""
    array = context.make_array(numba_type)(context, builder, table)
    return builder.gep(array.data, [builder.mul(row, builder.extract_value(array.shape, 1))])


def _get_register_addresses(
    context: Any, builder: ir.IRBuilder, signature: Any, values: Any, numba_type: SimdVector
) -> list[ir.Value]:
    """Return the addresses of `numba_type.size` consecutive rows of a table with SIMD_WIDTH columns.

    Fewer columns would require masked loads, which are slow without AVX-512.
    """
    table = context.make_array(signature.args[0])(context, builder, values[0])
    start = builder.gep(builder.bitcast(table.data, numba_type.register.as_pointer()), [values[1]])
    return [builder.gep(start, [_INT32(k)]) for k in range(numba_type.size)]


def _emit_load(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
    rows = _get_register_addresses(context, builder, signature, values, signature.return_type)
    return cgutils.pack_array(builder, [builder.load(row, align=4) for row in rows])


@intrinsic
def load(_: Any, table: Any, row: Any) -> Any:
    """Load the scalar `table[row]`. The table must have SIMD_WIDTH columns, which is not checked."""
    return (numba_type(table, types.intp), _emit_load) if (numba_type := _infer_vector_type(table)) else None


@intrinsic(prefer_literal=True)
def load_vector(_: Any, table: Any, row: Any, size: Any) -> Any:
    """Load the vector `table[row : row + size]`. `size` must be a compile-time constant."""
    return (
        (numba_type(table, types.intp, size), _emit_load)
        if (numba_type := _infer_vector_type(table, size.literal_value))
        else None
    )


@intrinsic
def store(_: Any, table: Any, row: Any, value: Any) -> Any:
    """Write a scalar or vector where `load` or `load_vector` would read it."""

    def emit_store(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        rows = _get_register_addresses(context, builder, signature, values, value)
        for entry, row in zip(_extract_entries(builder, values[2]), rows, strict=True):
            builder.store(entry, row, align=4)

    return (
        (types.void(table, types.intp, value), emit_store) if _infer_vector_type(table, value.size) == value else None
    )


def _emit_broadcast_load(builder: ir.IRBuilder, start: ir.Value, index: int) -> ir.Value:
    return _emit_splat(builder, builder.load(builder.gep(start, [_INT32(index)])))


@intrinsic(prefer_literal=True)
def load_broadcast(_: Any, table: Any, row: Any, size: Any) -> Any:
    """Load the vector `table[row, :size]`, with each entry broadcast to all lanes."""

    def emit_load(context: Any, builder: ir.IRBuilder, _: Any, values: Any) -> ir.Value:
        start = _get_row_address(context, builder, table, *values[:2])
        return cgutils.pack_array(builder, [_emit_broadcast_load(builder, start, k) for k in range(size.literal_value)])

    return (
        (numba_type(table, types.intp, size), emit_load)
        if (numba_type := _infer_vector_type(table, size.literal_value))
        else None
    )


def _emit_symmetric_product(
    context: Any, builder: ir.IRBuilder, signature: Any, values: Any, update_entry: Any = None
) -> ir.Value:
    """Emit matrix @ vector (the first and last arguments), after applying `update_entry` to the matrix in place."""
    matrix = context.make_array(signature.args[0])(context, builder, values[0])
    start = builder.bitcast(matrix.data, signature.return_type.register.as_pointer())
    vector = _extract_entries(builder, values[-1])
    sums = [None] * len(vector)
    for index, (i, j) in enumerate(zip(*np.tril_indices(len(vector)), strict=True)):
        address = builder.gep(start, [_INT32(index)])
        entry = builder.load(address)
        if update_entry:
            entry = update_entry(entry, index, i, j)
            builder.store(entry, address)
        sums[i] = _emit_multiply_add(builder, sums[i], entry, vector[j])
        if i != j:
            sums[j] = _emit_multiply_add(builder, sums[j], entry, vector[i])
    return cgutils.pack_array(builder, sums)


@intrinsic
def multiply_symmetric(_: Any, matrix: Any, vector: Any) -> Any:
    """Return the product of a symmetric matrix and a vector."""
    return vector(matrix, vector), _emit_symmetric_product


@intrinsic
def update_symmetric(_: Any, matrix: Any, table: Any, row: Any, factors: Any, vector: Any) -> Any:
    """With `factors` = (a, b, c, d, ...), set matrix = table[row] * matrix + a b' + c d' + ... Return matrix @ vector.

    `table[row]` holds one number for each entry of the lower triangle, and the sum of the products must be symmetric.
    """

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        start = _get_row_address(context, builder, table, *values[1:3])
        vectors = [_extract_entries(builder, factor) for factor in cgutils.unpack_tuple(builder, values[3])]

        def update_entry(entry: ir.Value, index: int, i: int, j: int) -> ir.Value:
            entry = _emit_multiply_add(builder, None, entry, _emit_broadcast_load(builder, start, index))
            for left, right in itertools.batched(vectors, 2, strict=True):
                entry = _emit_multiply_add(builder, entry, left[i], right[j])
            return entry

        return _emit_symmetric_product(context, builder, signature, values, update_entry)

    return vector(matrix, table, types.intp, factors, vector), emit


def _emit_array(context: Any, builder: ir.IRBuilder, array_type: Any, length: Any, data: Any, memory: Any) -> ir.Value:
    """Emit an array of `length` vectors at the address `data`. It takes over one reference to `memory`."""
    array = context.make_array(array_type)(context, builder)
    item_size = context.get_constant(types.intp, array_type.dtype.byte_count)
    populate_array(array, builder.bitcast(data, array.data.type), [length], [item_size], item_size, memory)
    return array._getvalue()


@intrinsic
def allocate_array(_: Any, length: Any, template: Any) -> Any:
    """Allocate `length` uninitialised values of the type of `template`, aligned to the register size."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        byte_count = builder.mul(values[0], values[0].type(template.byte_count))
        memory = context.nrt.meminfo_alloc_aligned(builder, byte_count, _ALIGNMENT)
        data = context.nrt.meminfo_data(builder, memory)
        return _emit_array(context, builder, signature.return_type, values[0], data, memory)

    return types.Array(template, 1, "C")(types.intp, template), emit


@compile_helper
def allocate_table(row_count: int, dtype: Any) -> Any:
    """Allocate an uninitialised (row_count, SIMD_WIDTH) table whose rows are aligned, as `view_array` requires."""
    memory = np.empty(row_count * SIMD_WIDTH + _ALIGNMENT, dtype)
    start = -np.intp(memory.ctypes.data) % _ALIGNMENT // memory.itemsize
    return memory[start : start + row_count * SIMD_WIDTH].reshape(row_count, SIMD_WIDTH)


@intrinsic
def view_array(_: Any, storage: Any, length: Any, template: Any) -> Any:
    """View the start of `storage` as `length` values of the type of `template`.

    `storage` must be a large enough contiguous slice of the rows of `allocate_table`, which is not checked.
    """

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        array = context.make_array(storage)(context, builder, values[0])
        context.nrt.incref(builder, storage, values[0])
        return _emit_array(context, builder, signature.return_type, values[1], array.data, array.meminfo)

    return types.Array(template, 1, "C")(storage, types.intp, template), emit
