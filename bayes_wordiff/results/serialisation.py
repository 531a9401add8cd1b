"""The layout of a fit's DataTree, which `docs/results.md` documents, and its netCDF file."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from pydantic import TypeAdapter

from bayes_wordiff.config.settings import Settings
from bayes_wordiff.data.selection import Selection
from bayes_wordiff.errors import DataError
from bayes_wordiff.model.spec import Spec
from bayes_wordiff.results.diagnostics import Diagnostics
from bayes_wordiff.results.estimates import Adjustment, AuxiliaryEstimate, LevelShifts, Trend
from bayes_wordiff.results.groups import FrequencyTrend, GroupEstimate
from bayes_wordiff.results.migrations import migrate_fit
from bayes_wordiff.utils.netcdf import HDF5_SIGNATURE, build_damage_error, validate_netcdf, write_netcdf
from bayes_wordiff.utils.partitions import PARTITION_WORD_COUNT

FORMAT_VERSION = 4
"""Every released version must remain readable: add a migration and a file in `tests/saved` with each increment."""

_VERSION_KEY, _RECORD_KEY = "bayes_wordiff_format", "bayes_wordiff_record"

DERIVED_ATTRIBUTE = "bayes_wordiff_derived"
"""A group with this attribute is computed on demand from the others, so it is neither written nor read."""

_ROOT_HEADER_LENGTH = 2**16
"""The names of the root's attributes are within this many bytes of the start of a file."""

MAX_LOADED_CELL_COUNT = 50_000_000
"""Counts with more word-days stay in the file as a Dask array, if Dask is installed."""

_CONTINUOUS_GROUPS = "posterior", "sample_stats", "words", "constant_data"
"""A floating-point variable of these groups is zero either everywhere or nowhere."""


@dataclass(frozen=True)
class Timings:
    """Wall times of a fit, in seconds.

    Attributes
    ----------
    compile : float
        The compilation of the model.
    sample : float
        The main fit's pilot run, warm-up and draws.
    total : float
        The complete fit, with the screening and the auxiliary estimates.
    """

    compile: float
    sample: float
    total: float


@dataclass(frozen=True)
class FitRecord:
    """Everything in a fit except its arrays. An attribute of the tree's root holds it as JSON."""

    spec: Spec
    settings: Settings
    diagnostics: Diagnostics
    identified: bool
    seconds: Timings
    versions: dict[str, str]
    adjustment: Adjustment | None
    marginal: dict[str, AuxiliaryEstimate]
    """The keys are poolings."""
    groups: dict[str, GroupEstimate]
    level_shifts: LevelShifts | None
    """None if the test was not run."""
    trend: Trend | None = None
    """None if the test was not run."""
    papers_estimate: AuxiliaryEstimate | None = None
    burst_variance_fraction: float | None = None
    uses_legacy_sampling: bool = False
    group_covariance: list[list[float]] | None = None
    """The covariance of the errors of the groups' betas."""
    frequency_trend: FrequencyTrend | None = None


_RECORD_ADAPTER = TypeAdapter(FitRecord)


def build_trace(groups: dict[str, xr.Dataset], selection: Selection, record: FitRecord) -> xr.DataTree:
    """Build a fit's tree, given the sampler's `groups`: `posterior`, `sample_stats` and any that the method adds."""
    convergence = {"converged": int(record.diagnostics.converged)}
    return xr.DataTree.from_dict(
        groups
        | {
            "/": xr.Dataset(
                attrs={_VERSION_KEY: FORMAT_VERSION, _RECORD_KEY: _RECORD_ADAPTER.dump_json(record).decode()}
                | convergence
            ),
            "posterior": groups["posterior"].assign_attrs(convergence),
            "observed_data": selection.data[["counts"]],
            "constant_data": selection.data.drop_vars("counts").assign(word_scale=selection.word_scale),
            "screening": selection.screening_table,
        }
    )


def parse_trace(trace: xr.DataTree) -> tuple[Selection, FitRecord]:
    """Return the selection and the record that `build_trace` stored. A tree of an older format is migrated in place."""
    if (version := int(trace.attrs[_VERSION_KEY])) < FORMAT_VERSION:
        record = json.loads(trace.attrs[_RECORD_KEY])
        trace["screening"] = xr.DataTree(migrate_fit(record, trace["screening"].to_dataset(), version))
        trace.attrs |= {_VERSION_KEY: FORMAT_VERSION, _RECORD_KEY: json.dumps(record)}
    _enable_compression(trace)
    constant_data = trace["constant_data"].to_dataset().drop_vars("word_scale", errors="ignore")
    data = xr.merge([trace["observed_data"].to_dataset(), constant_data])
    return Selection(data, trace["screening"].to_dataset()), _RECORD_ADAPTER.validate_json(trace.attrs[_RECORD_KEY])


def _enable_compression(trace: xr.DataTree) -> None:
    """Compress the numeric arrays in any file of the tree, even one that ArviZ writes. zlib's checksums cover them."""
    for node in trace.subtree:
        for variable in node.variables.values():
            if variable.dtype.kind in "biufM" and variable.ndim and variable.size:
                variable.encoding = variable.encoding | {"zlib": True, "complevel": 4, "contiguous": False}


def drop_derived_groups(trace: xr.DataTree) -> xr.DataTree:
    """Return a shallow copy without the groups that have DERIVED_ATTRIBUTE."""
    return trace.drop_nodes([name for name, group in trace.children.items() if DERIVED_ATTRIBUTE in group.attrs])


def write_trace(trace: xr.DataTree, path: str | PathLike[str]) -> None:
    """Write a netCDF file atomically, with a checksum."""
    _enable_compression(trace)
    write_netcdf(drop_derived_groups(trace), path)


def read_trace(path: str | PathLike[str]) -> xr.DataTree:
    """Read a netCDF file. Raise DataError if it does not exist, is damaged or has a later format."""
    if not Path(path).is_file():
        raise DataError(f"There is no file {path}.")
    has_checksum = validate_netcdf(Path(path))
    date_coder = xr.coders.CFDatetimeCoder(time_unit="s")  # nanoseconds do not reach back before 1678
    with xr.open_datatree(Path(path).resolve(), engine="h5netcdf", decode_times=date_coder) as file_trace:
        trace = drop_derived_groups(file_trace)
        validate_format_version(path, int(trace.attrs[_VERSION_KEY]), FORMAT_VERSION)
        if trace["observed_data/counts"].size > MAX_LOADED_CELL_COUNT and find_spec("dask"):
            chunks = {"word": PARTITION_WORD_COUNT, "date": -1}
            trace["observed_data"] = xr.DataTree(trace["observed_data"].to_dataset().chunk(chunks))
        for node in trace.subtree:
            for variable in node.variables.values():
                if variable.chunks is None:
                    variable.load()
    if not has_checksum and (name := next(_find_inconsistent_variables(trace), None)):
        raise build_damage_error(path, f"{name} has impossible values")
    return trace


def _find_inconsistent_variables(trace: xr.DataTree) -> Iterator[str]:
    """Yield the paths of the variables in which zeros have evidently replaced the values."""
    for node in trace.subtree:
        for name, variable in node.to_dataset(inherit=False).variables.items():
            if not variable.encoding.get("zlib") and not _has_plausible_values(node, str(name), variable.to_numpy()):
                yield f"{node.path}/{name}"


def _has_plausible_values(node: xr.DataTree, name: str, values: NDArray) -> bool:
    if values.dtype.kind in "OU" and not all(values.flat):
        return False
    if name in node.dims:
        return node.indexes[name].is_unique and (name != "date" or node.indexes[name].is_monotonic_increasing)
    if name == "counts":
        expected_means = node.root["screening/mean_count"].sel(candidate=node["word"].to_numpy())
        return np.allclose(node["counts"].mean("date"), expected_means, rtol=1e-9)
    if name in ("n_steps", "tree_depth"):
        return bool((values.astype(bool) | node["diverging"].to_numpy()).all())
    if values.dtype.kind == "f" and node.name in _CONTINUOUS_GROUPS and name not in ("acceptance_rate", "covariates"):
        return np.count_nonzero(values) in (0, values.size)
    return True


def validate_format_version(path: str | PathLike[str], version: int, current_version: int) -> None:
    """Raise DataError if the file `path` has a format that is later than this release's."""
    if version > current_version:
        raise DataError(
            f"{path} has format version {version}, from a later release.", "Upgrade bayes-wordiff to open it."
        )


def is_saved_fit(path: Path) -> bool:
    """Test the file's content, not its name. HDF5 is not used, because it can loop on a damaged file."""
    with suppress(OSError):
        if path.is_file():  # reading a pipe would consume it
            with path.open("rb") as file:
                return file.read(8) == HDF5_SIGNATURE and _VERSION_KEY.encode() in file.read(_ROOT_HEADER_LENGTH)
    return False
