"""The reader of JSON files whose rows are objects, in a list at any depth."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from bayes_wordiff.errors import DataError
from bayes_wordiff.io.formats.text import read_text
from bayes_wordiff.io.options import ReadOptions
from bayes_wordiff.io.parsing.dates import is_date
from bayes_wordiff.io.parsing.interval_labels import are_consecutive_labels

type Record = dict[str, Any]


def read_json(path: Path, options: ReadOptions) -> pd.DataFrame:
    """Return the records of a JSON or JSON Lines file, with one column per key."""
    text = read_text(path, options.encoding)
    try:
        content = json.loads(text, object_hook=_expand_date_keys)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
        content = [json.loads(line) for line in text.split("\n") if line.strip()]
    if not any(records := _collect_records(content, path)):
        raise DataError(f"{path} has no dated counts.", "Provide a list of objects, each with a date and a count.")
    return pd.DataFrame(records, dtype=object)


def _expand_date_keys(node: Record) -> Record | list[Record]:
    """Convert an object whose keys are all dates, or labels such as 2019-03, to a list of rows."""
    has_labels = are_consecutive_labels(list(node)) and not any(isinstance(value, list) for value in node.values())
    if not (has_labels or (node and all(key[:1].isdigit() and is_date(key) for key in node))):
        return node
    return [{"date": key} | (value if isinstance(value, dict) else {"count": value}) for key, value in node.items()]


def _collect_records(node: Any, path: Path) -> list[Record]:
    """Return the objects in the innermost lists below `node`. Each inherits the strings of the objects around it."""
    if isinstance(node, list):
        return [record for item in node if isinstance(item, dict) for record in _collect_records(item, path)]
    if not isinstance(node, dict):
        return []
    if not any(isinstance(value, list | dict) for value in node.values()):
        return [node]
    fields = _flatten_object(node)
    tables = {key: _collect_records(value, path) for key, value in fields.items() if isinstance(value, list)}
    # Short lists beside the rows hold metadata such as errors or links.
    max_length = max(map(len, tables.values()), default=0)
    if not (tables := {key: rows for key, rows in tables.items() if len(rows) > max_length / 10}):
        return [{key: value for key, value in fields.items() if not isinstance(value, list)}]
    if len({frozenset(rows[0]) for rows in tables.values()}) > 1:
        raise DataError(f"{path} has different tables under the keys {', '.join(tables)}.", "Keep one of them.")
    labels = {key: value for key, value in fields.items() if isinstance(value, str) and not value.isdigit()}
    return [labels | ({"(key)": key} if len(tables) > 1 else {}) | row for key, rows in tables.items() for row in rows]


def _flatten_object(node: Record) -> Record:
    """Return the fields of nested objects under their own keys, or as `parent.key` where that is not unique."""
    fields = {key: value for key, value in node.items() if not isinstance(value, dict)}
    children = {key: _flatten_object(value) for key, value in node.items() if isinstance(value, dict)}
    keys = [*fields, *(key for child in children.values() for key in child)]
    is_unique = len(set(keys)) == len(keys)
    return fields | {
        key if is_unique else f"{parent}.{key}": value
        for parent, child in children.items()
        for key, value in child.items()
    }
