"""Incremental decoding of JSON and JSON Lines, in memory that is bounded by the length of one record."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any, NoReturn

from bayes_wordiff.errors import DataError

_READ_LENGTH = 2**16
_LOOKAHEAD_LENGTH = 32
"""A value or a syntax error this close to the end of the buffer may be due to a truncated number, literal or escape."""

_NON_WHITESPACE = re.compile(r"\S")
_DECODER = json.JSONDecoder()
_TOO_LONG = object()

type KeyPath = tuple[str, ...]
"""The keys that lead from the root of a JSON value to a nested one. Array indices are omitted."""


class JsonStream:
    """A sequence of JSON values, read from `prefix` and then from `file`. `source` names it in error messages.

    Attributes
    ----------
    line_number : int
        The line on which the latest record starts.
    is_single_value : bool
        Whether the latest record is the entire file.
    """

    def __init__(self, prefix: str, file: IO[str], source: str, max_record_length: int) -> None:
        self._buffer, self._file, self._source, self._max_record_length = prefix, file, source, max_record_length
        self._index, self._line_index, self._current_line = 0, 0, 1
        self.line_number, self.is_single_value = 1, False

    def iterate_records(self) -> Iterator[tuple[KeyPath, Any]]:
        """Yield the top-level values. An array, or a sole object over the length limit, is yielded in parts."""
        is_first = True
        while character := self._peek_character():
            if character == "[":
                yield from (((), self._decode_value()) for _ in self._iterate_items("]"))
            elif (value := self._decode_value(allow_too_long=is_first and character == "{")) is _TOO_LONG:
                first_line = self.line_number
                yield from self._iterate_members(())
                if self._peek_character():
                    self._reject_length(first_line)
            else:
                self.is_single_value = is_first and not self._peek_character()
                yield (), value
            is_first = False

    def _iterate_members(self, key_path: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
        """Yield the values of an object that is over the length limit, which only arrays of objects may exceed."""
        for _ in self._iterate_items("}"):
            member_path = (*key_path, str(self._decode_value()))
            self._consume_character(":")
            character = self._peek_character()
            if (value := self._decode_value(allow_too_long=character in ("[", "{"))) is not _TOO_LONG:
                yield member_path, value
            elif character == "{":
                yield from self._iterate_members(member_path)
            else:
                for _ in self._iterate_items("]"):
                    if not isinstance(element := self._decode_value(), dict):
                        self._reject_length(self.line_number)
                    yield member_path, element

    def _iterate_items(self, closing_bracket: str) -> Iterator[None]:
        """Consume the brackets and commas of an array or object, and yield before each of its items."""
        self._index += 1
        while self._peek_character() != closing_bracket:
            yield
            if self._peek_character() != closing_bracket:
                self._consume_character(",")
        self._index += 1

    def _consume_character(self, expected: str) -> None:
        if self._peek_character() != expected:
            self._reject_syntax(f"Expecting {expected!r} or a closing bracket", self._index)
        self._index += 1

    def _peek_character(self) -> str:
        """Skip whitespace, and return the next character, or "" at the end of the file."""
        while not (match := _NON_WHITESPACE.search(self._buffer, self._index)):
            self._index = len(self._buffer)
            if not self._extend_buffer():
                return ""
        self._index = match.start()
        return match[0]

    def _decode_value(self, allow_too_long: bool = False) -> Any:
        """Consume the next value. If it is over the limit and `allow_too_long`, return _TOO_LONG instead."""
        self._peek_character()
        self.line_number = self._count_lines(self._index)
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._index)
                problem = ""
            except json.JSONDecodeError as error:
                problem = error.msg
                end = len(self._buffer) if problem.startswith("Unterminated string") else error.pos
            if end - self._index > self._max_record_length:
                return _TOO_LONG if allow_too_long else self._reject_length(self.line_number)
            if end > len(self._buffer) - _LOOKAHEAD_LENGTH and self._extend_buffer():
                continue
            if problem:
                self._reject_syntax(problem, end)
            self._index = end
            return value

    def _extend_buffer(self) -> bool:
        """Drop the consumed text and double the remainder, up to the length limit. Return False at the end."""
        length = len(self._buffer) - self._index
        if text := self._file.read(max(min(length, self._max_record_length - length), 0) + _READ_LENGTH):
            self._count_lines(self._index)
            self._buffer, self._index, self._line_index = self._buffer[self._index :] + text, 0, 0
        return bool(text)

    def _count_lines(self, index: int) -> int:
        """Return the line number at `index` of the buffer, which must not precede that of the previous call."""
        self._current_line += self._buffer.count("\n", self._line_index, index)
        self._line_index = index
        return self._current_line

    def _reject_syntax(self, problem: str, index: int) -> NoReturn:
        line_number, problem = self._count_lines(index), problem.removesuffix(" at").removesuffix(" starting")
        suffix = f", in the record that starts on line {self.line_number}" * (line_number != self.line_number)
        raise DataError(
            f"{self._source}, line {line_number} is not valid JSON: {problem}{suffix}.",
            "Correct it, or download the file again if it is truncated.",
        )

    def _reject_length(self, line_number: int) -> NoReturn:
        raise DataError(
            f"{self._source}, line {line_number}: a record has over {self._max_record_length:,} characters.",
            "Split the document or remove it.",
        )
