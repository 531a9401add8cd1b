"""Reading of the counts files and saved fits that a command names."""

import inspect
import sys
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated

from typer import Option

import bayes_wordiff as bw
from bayes_wordiff.cli.options import DateOrder, Encoding, EndDate, ExcludedWordsPath, StartDate, expand_parameter
from bayes_wordiff.errors import WordiffError
from bayes_wordiff.utils.formatting import format_flag, join_phrases


@dataclass(frozen=True)
class Reader:
    """The options of every command that reads counts."""

    totals: Annotated[Path | None, Option(help="A file of dates and the total size of the source on each.")] = None
    encoding: Encoding = "utf-8-sig"
    sheet: Annotated[str | None, Option(help="The sheet to read, in a workbook with several.")] = None
    absent: Annotated[str | None, Option(help="The meaning of empty cells and absent rows: missing or zero.")] = None
    date_order: DateOrder = None
    thousands: Annotated[str | None, Option(help="The thousands separator: '.' if 1.234 is over a thousand.")] = None
    raw_counts: Annotated[bool, Option("--raw-counts", help="Accept counts whose maximum is exactly 100.")] = False
    date_column: Annotated[str | None, Option(help="The column of dates, or several: YEAR,MONTH,DAY.")] = None
    word_column: Annotated[str | None, Option(help="The column of words, in a long table.")] = None
    count_column: Annotated[str | None, Option(help="The column of counts, in a long table.")] = None
    total_column: Annotated[str | None, Option(help="The column of the source's totals.")] = None
    columns: Annotated[str | None, Option(help="The columns of a wide table to read, separated by commas.")] = None
    start: StartDate = None
    end: EndDate = None
    words: Annotated[Path | None, Option(help="A text file with a word to keep on each line.")] = None
    exclude_words: ExcludedWordsPath = None
    aggregate: Annotated[str | None, Option(help="Sum finer counts to this time step: day, week, month or year.")] = (
        None
    )
    covariates: Annotated[
        Path | None, Option(help="A file of dates and one column for each regressor, such as a holiday indicator.")
    ] = None

    @property
    def input_paths(self) -> tuple[Path | None, ...]:
        """The files that the options name, which no output may replace."""
        return self.totals, self.words, self.exclude_words, self.covariates

    def read_counts(self, paths: list[Path], quiet: bool = False, chunked: bool = False) -> bw.Corpus:
        """Read a corpus, and print its notes unless `quiet`."""
        from bayes_wordiff.results.serialisation import is_saved_fit

        for path in filter(is_saved_fit, paths):
            raise WordiffError(f"{path} is a saved fit, not a counts file.", "Pass the counts that it was fitted to.")
        corpus = bw.read_counts(paths, **vars(self), chunked=chunked)
        if not quiet:
            print_notes(corpus)
        return corpus

    def read_counts_or_fits(self, paths: list[Path]) -> bw.Corpus | list[bw.Fit]:
        """Load saved fits if any path is one, and otherwise read counts."""
        from bayes_wordiff.results.serialisation import is_saved_fit

        if not any(map(is_saved_fit, paths)):
            return self.read_counts(paths)
        if flags := [format_flag(field.name) for field in fields(self) if getattr(self, field.name) != field.default]:
            raise WordiffError(
                f"A saved fit fixes {join_phrases(flags)}.", "Omit the reading options, or start from the counts."
            )
        return [bw.load(path) for path in paths]


add_reader_options = expand_parameter("reader", inspect.signature(Reader).parameters.values(), Reader)


def load_fits(paths: list[Path]) -> dict[str, bw.Fit]:
    """Load fits, keyed by their file names, or by their paths if a name repeats."""
    names = [path.stem for path in paths] if len({path.stem for path in paths}) == len(paths) else [*map(str, paths)]
    if len(set(names)) < len(names):
        raise WordiffError("A fit is named twice.", "Give each corpus once.")
    return dict(zip(names, map(bw.load, paths), strict=True))


def print_notes(corpus: bw.Corpus) -> None:
    """Print how the counts were interpreted, on standard error."""
    for note in corpus.notes:
        print(f"Note: {note}", file=sys.stderr)
