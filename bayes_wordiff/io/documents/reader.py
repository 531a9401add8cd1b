"""Streaming of dated documents from CSV, JSON or JSON Lines files."""

import hashlib
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.util import find_spec, module_from_spec
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple, NoReturn

from bayes_wordiff.errors import DataError
from bayes_wordiff.io.documents.json_stream import JsonStream, KeyPath
from bayes_wordiff.io.formats.registry import READERS, get_format_suffix
from bayes_wordiff.io.formats.text import DELIMITERS, HEAD_LINE_COUNT, open_text
from bayes_wordiff.io.parsing.column_names import DATE_NAMES, normalise_name
from bayes_wordiff.io.parsing.dates import is_date

MAX_RECORD_LENGTH = 20_000_000
"""The limit, in characters, on a line or a field of CSV and on a JSON record. It bounds the memory of a document."""

# The limit is module state, so a separate instance of the csv module's parser leaves the caller's limit unchanged.
_csv: Any = module_from_spec(find_spec("_csv"))  # type: ignore[arg-type]
_csv.__spec__.loader.exec_module(_csv)
_csv.field_size_limit(MAX_RECORD_LENGTH)

_DEFAULT_NAMES = {
    "date": (*DATE_NAMES, "created_at", "created_utc", "created", "published", "published_at", "publish_date"),
    "text": ("text", "tokens", "body", "content", "message", "document", "full_text"),
}
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_JSON_START = re.compile(r'\s*(?:\[\s*)?\{\s*"')
_PREFIX_LENGTH, _MAX_HEADER_LENGTH = 4096, 100_000
_LEADING_DATE_OR_TIME = re.compile(r"\W*\d+[-/.:年]\d")
_FINGERPRINT_DOCUMENT_COUNT = 100
_MAX_SEARCHED_LINE_COUNT = 10_000
"""JSON Lines without a document in this many lines are refused without reading the remainder."""


class Document(NamedTuple):
    """A document's unparsed date and text, and its location for error messages."""

    date: Any
    text: Any
    source_location: str


@dataclass(eq=False)
class DocumentReader:
    """A reader of files with the options of `count`. `notes` collects the columns that it has used, without repeats."""

    date_column: str | None = None
    text_column: str | None = None
    documents_key: str | None = None
    encoding: str = "utf-8-sig"
    notes: dict[str, None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._find_columns = lru_cache(1024)(self._match_names)

    def read_documents(self, path: Path) -> Iterator[Document]:
        """Yield the documents of a file, which is JSON if its suffix or its first characters show that."""
        if (suffix := get_format_suffix(path)) in READERS.keys() - set(_JSON_SUFFIXES):
            raise DataError(f"Cannot read documents from {path}, a {suffix} file.", "Save it as CSV or JSON Lines.")
        with open_text(path, self.encoding) as file:
            prefix = file.read(_PREFIX_LENGTH)
            if suffix in _JSON_SUFFIXES or _JSON_START.match(prefix):
                yield from self._read_json(JsonStream(prefix, file, str(path), MAX_RECORD_LENGTH), str(path))
            else:
                yield from self._read_csv(_iterate_lines(prefix, file, path), path)

    def validate_distinct(self, paths: Sequence[Path]) -> None:
        """Raise DataError if a file has the same documents as another, or if they are the first ones of another."""
        paths_by_fingerprint: defaultdict[bytes, list[Path]] = defaultdict(list)
        for path in paths if len(paths) > 1 else []:
            head = [document[:2] for document in islice(self.read_documents(path), _FINGERPRINT_DOCUMENT_COUNT)]
            similar_paths = paths_by_fingerprint[hashlib.sha256(ascii(head).encode()).digest()]
            for other_path in similar_paths if head else []:
                pairs = zip(self.read_documents(path), self.read_documents(other_path), strict=False)
                if path.samefile(other_path) or all(first[:2] == second[:2] for first, second in pairs):
                    raise DataError(
                        f"{other_path} and {path} hold the same documents, so these duplicates would be counted twice.",
                        "Give only one of the two files.",
                    )
            similar_paths.append(path)

    def _match_names(self, names: tuple[str, ...]) -> dict[str, int]:
        """Map those of the roles "date" and "text" that one of `names` has to its index."""
        folded_names, columns = list(map(_fold_name, names)), {}
        for role, name in {"date": self.date_column, "text": self.text_column}.items():
            candidates = _DEFAULT_NAMES[role] if name is None else [name]
            if matches := [candidate for candidate in candidates if _fold_name(candidate) in folded_names]:
                is_exact = matches[0] in names
                columns[role] = names.index(matches[0]) if is_exact else folded_names.index(_fold_name(matches[0]))
        return columns

    def _select_columns(self, names: Sequence[str], source: str, key_path: KeyPath = ()) -> tuple[int, int]:
        """Return the indices of the date and the text among `names`, and add them to the notes."""
        columns = self._find_columns(tuple(names))
        suffix = f" under the key {_format_key_path(key_path)!r}" if key_path else ""
        if options := [f"--{role}-column" for role in _DEFAULT_NAMES if role not in columns]:
            requested_names = {"date": self.date_column, "text": self.text_column}
            absent_names = [
                f", and no {name!r}" for role, name in requested_names.items() if name and role not in columns
            ]
            raise DataError(
                f"{source} has the columns {[name[:40] for name in names[:20]]}{suffix}{''.join(absent_names)}.",
                f"Select one with {' and one with '.join(options)}.",
            )
        date_name, text_name = names[columns["date"]], names[columns["text"]]
        if duplicates := [name for name in (date_name, text_name) if names.count(name) > 1]:
            raise DataError(f"{source} has several columns named {duplicates[0]!r}.", "Rename all but one.")
        note = f"The dates are read from {date_name!r} and the texts from {text_name!r}{suffix}."
        if ignored_names := [repr(name[:40]) for name in names if name.strip() and name not in (date_name, text_name)]:
            remainder = f" and {len(ignored_names) - 5} more" if len(ignored_names) > 5 else ""
            if not any(other_note.startswith(note) for other_note in self.notes):
                self.notes[f"{note} Ignored: {', '.join(ignored_names[:5])}{remainder}."] = None
        else:
            self.notes[note] = None
        return columns["date"], columns["text"]

    def _read_json(self, stream: JsonStream, source: str) -> Iterator[Document]:
        """Yield the objects that have a date and a text. They must be all the values at one key path."""
        documents_path, date_key, text_key, document_count = None, "", "", 0
        other_values: dict[KeyPath, tuple[Any, str]] = {}

        def reject_value(value: Any, location: str) -> NoReturn:
            if not isinstance(value, dict):
                raise DataError(f"{location} is not a JSON object.", "Provide one object per document.")
            missing_key = text_key if date_key in value else date_key
            raise DataError(f"{location} has no {missing_key!r}.", "Add the key or remove the document.")

        for record_path, record in stream.iterate_records():
            line_location = f"{source}, line {stream.line_number}"
            if record_path == documents_path and type(record) is dict and date_key in record and text_key in record:
                document_count += 1
                yield Document(record[date_key], record[text_key], line_location)
                continue
            for key_path, value, is_document in self._search_value(record_path, record, stream.is_single_value):
                location = f"{line_location}, document {document_count + 1}" if key_path else line_location
                if is_document and documents_path is None:
                    documents_path, keys = key_path, list(value)
                    date_key, text_key = (keys[column] for column in self._select_columns(keys, source, key_path))
                    if key_path in other_values:
                        reject_value(*other_values[key_path])
                if key_path == documents_path:
                    if not (is_document and date_key in value and text_key in value):
                        reject_value(value, location)
                    document_count += 1
                    yield Document(value[date_key], value[text_key], location)
                elif is_document and documents_path is not None:
                    names = " and ".join(repr(_format_key_path(keys)) for keys in (documents_path, key_path))
                    raise DataError(f"{source} has documents under the keys {names}.", "Select --documents-key.")
                elif documents_path is None and len(other_values) < HEAD_LINE_COUNT:
                    other_values.setdefault(key_path, (value, location))
            if documents_path is None and not record_path and stream.line_number > _MAX_SEARCHED_LINE_COUNT:
                break
        if documents_path is None and other_values:
            self._reject_json(other_values, source)

    def _search_value(self, key_path: KeyPath, value: Any, is_root: bool) -> Iterator[tuple[KeyPath, Any, bool]]:
        """Yield the elements of arrays and the objects in `value`, and whether each one is a document.

        An object with a date is not searched for the posts that it quotes, unless `documents_key` is given or it
        `is_root`: an API's response may have its own date.
        """
        if isinstance(value, list):
            for element in value:
                yield from self._search_value(key_path, element, False)
            return
        columns = self._find_columns(tuple(value)) if isinstance(value, dict) else {}
        if self.documents_key is None:
            is_document, is_container = len(columns) == 2, is_root or "date" not in columns
        else:
            is_container = self.documents_key.strip(".") != ".".join(key_path)
            is_document = len(columns) == 2 and not is_container
        for key, member in value.items() if is_container and isinstance(value, dict) else ():
            if isinstance(member, dict | list):
                yield from self._search_value((*key_path, key), member, False)
        yield key_path, value, is_document

    def _reject_json(self, values: dict[KeyPath, tuple[Any, str]], source: str) -> None:
        """Raise DataError for a file without documents, with the keys of the object that most resembles one."""
        objects = {key_path: value for key_path, (value, _) in values.items() if isinstance(value, dict)}
        if not objects:
            raise DataError(f"{next(iter(values.values()))[1]} is not a JSON object.", "Provide one per document.")

        def rank_object(key_path: KeyPath) -> tuple[int, int]:
            strings = [member for member in objects[key_path].values() if isinstance(member, str)]
            return len(self._find_columns(tuple(objects[key_path]))), len(strings)

        key_path = max(objects, key=rank_object)
        try:
            self._select_columns(list(objects[key_path]), source, key_path)
        except DataError as error:
            members = self._search_value(key_path, objects[key_path], True)
            remedies = [
                f"Or pass --documents-key {_format_key_path(keys)!r}."
                for keys, _, is_document in members
                if is_document
            ]
            raise DataError(error.reason, " ".join([error.remedy, *remedies[:1]])) from None
        raise DataError(
            f"{source} has no documents under the key {self.documents_key!r}.",
            f"Pass --documents-key {_format_key_path(key_path)!r}.",
        )

    def _read_csv(self, lines: Iterator[str], path: Path) -> Iterator[Document]:
        def count_roles(row: list[str]) -> int:
            return len(self._match_names(tuple(row))) if len(row) > 1 else 0

        head = list(islice(lines, HEAD_LINE_COUNT))
        if not (unquoted_lines := [line[:_MAX_HEADER_LENGTH].replace('"', "") for line in head if line.strip()]):
            raise DataError(f"{path} is empty.", "It needs a header, a column of dates and a column of texts.")
        delimiter = max(
            DELIMITERS,
            key=lambda candidate: (
                max(count_roles(line.split(candidate)) for line in unquoted_lines),
                unquoted_lines[0].count(candidate),
            ),
        )
        rows = [line.split(delimiter) for line in unquoted_lines]
        role_count = max(map(count_roles, rows))
        is_dated = _LEADING_DATE_OR_TIME.match(rows[0][0]) or any(map(is_date, rows[0][:HEAD_LINE_COUNT]))
        if role_count < 2 and (is_dated or (len(rows[0]) < 2 and not role_count)):
            raise DataError(
                f"{path} has no header with a date and a text column. It may be a chat export or a log: it starts "
                f"with {unquoted_lines[0].strip()[:60]!r}.",
                "Convert it to CSV with the header date,text, or to JSON Lines.",
            )
        records = (
            record for record in parse_records(chain(head, lines), delimiter, path) if "".join(record[1]).strip()
        )
        # Rows above the header are titles. Without a recognised header, the error message lists the first row.
        first_records = list(islice(records, HEAD_LINE_COUNT + 1)) or [("", [])]
        header_index = max(range(len(first_records)), key=lambda index: count_roles(first_records[index][1]))
        header = first_records[header_index][1]
        date_column, text_column = self._select_columns(header, str(path))
        min_length = max(date_column, text_column) + 1
        for location, row in chain(first_records[header_index + 1 :], records):
            if len(row) != len(header) and (len(row) < min_length or any(map(str.strip, row[len(header) :]))):
                raise DataError(f"{location}: {len(row)} cells under a header of {len(header)}.", "Quote the text.")
            yield Document(row[date_column], row[text_column], location)


def _fold_name(name: str) -> str:
    """Return one form for `created_at`, `Created At` and `createdAt`."""
    return normalise_name(name).lower().replace("_", "").replace(" ", "")


def _format_key_path(key_path: KeyPath) -> str:
    return ".".join(key_path) or "."


def _iterate_lines(prefix: str, file: IO[str], path: Path) -> Iterator[str]:
    """Yield the lines of `prefix` followed by `file`. Stop reading at the limit of a line that is too long."""
    first_lines = io.StringIO(prefix + file.readline(MAX_RECORD_LENGTH + 1), newline="")
    for number, line in enumerate(chain(first_lines, iter(lambda: file.readline(MAX_RECORD_LENGTH + 1), "")), start=1):
        if len(line) > MAX_RECORD_LENGTH:
            raise DataError(
                f"{path}, line {number} has over {MAX_RECORD_LENGTH:,} characters.",
                "Split the document or remove it.",
            )
        yield line


def parse_records(lines: Iterable[str], delimiter: str, path: Path) -> Iterator[tuple[str, list[str]]]:
    """Yield the location and the fields of each record.

    pandas and Arrow accept text after a closing quote, so with them a stray quote would join two documents.
    """
    reader, previous_line = _csv.reader(lines, delimiter=delimiter, strict=True), 0
    try:
        for fields in reader:
            yield f"{path}, line {(previous_line := reader.line_num)}", fields
    except _csv.Error as error:
        raise DataError(
            f"{path}, line {previous_line + 1}: {error}.", f"Check the quotation marks up to line {reader.line_num}."
        ) from error
