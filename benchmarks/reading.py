"""`bw.read_counts` beside pyarrow's bare read of the same CSV file, which gets the better of two block sizes."""

from functools import partial

from peers import DAY_COUNT, WORD_COUNT
from session import Session
from timing import CHECKOUT


def benchmark_reading(session: Session) -> None:
    def compare_readers(layout: str) -> list[object]:
        path = session.directory / "layout.csv"
        CHECKOUT.time_function(write_layout, path, layout, *session.scale_shape(WORD_COUNT, DAY_COUNT))
        # With a column for each word, the default block of 1 MB holds a few rows, and memory runs out.
        peer = min(
            CHECKOUT.time_code(f"read_csv({str(path)!r}, ReadOptions(block_size={size}))", "from pyarrow.csv import *")
            for size in ((2**26, 2**28) if layout == "wide" else (2**20, 2**24))
        )
        measurement = CHECKOUT.time_code(f"read_counts({str(path)!r})", "from bayes_wordiff import read_counts")
        return [f"{path.stat().st_size / 1e9:.1f} GB", peer, measurement, f"{measurement.seconds / peer.seconds:.2f}"]

    rows = {layout: partial(compare_readers, layout) for layout in ("wide", "rows", "long")}
    session.print_table(["Layout", "File", "pyarrow", "`read_counts`", "Ratio"], rows)


def write_layout(path: str, layout: str, word_count: int, day_count: int) -> None:
    import numpy as np
    import pyarrow as pa
    from pyarrow import csv

    multipliers = 0.5 + np.random.default_rng(1).random((word_count, day_count), "f4")
    counts = (np.geomspace(30, 3000, word_count, dtype="f4")[:, None] * multipliers).astype("i4")
    words = [f"word{number}" for number in range(word_count)]
    dates = (np.datetime64("2015-01-01") + np.arange(day_count)).astype(str).tolist()
    if layout == "wide":
        table = pa.table([dates, *counts], ["date", *words])
    elif layout == "rows":
        table = pa.table([words, *counts.T], ["word", *dates])
    else:
        word_indices, day_indices = np.indices(counts.shape, np.int32).reshape(2, -1)
        labels = pa.DictionaryArray.from_arrays(day_indices, dates), pa.DictionaryArray.from_arrays(word_indices, words)
        table = pa.table([*labels, counts.ravel()], ["date", "word", "count"])
    csv.write_csv(table, path, csv.WriteOptions(quoting_style="none", quoting_header="none"))
