"""The case studies' command-line options and real corpora, their cache, and the writing of their figures and tables."""

import argparse
import hashlib
import pickle
import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

import bayes_wordiff as bw
from bayes_wordiff.utils.atomic_write import write_atomically

BLUE, VERMILION, GREEN, ORANGE, GREY = "#0072B2", "#D55E00", "#009E73", "#E69F00", "0.6"
STYLE = {"font.size": 8, "axes.titlesize": 8.5, "axes.spines.top": False, "axes.spines.right": False}
STYLE |= {"lines.linewidth": 1, "lines.markersize": 2.5, "legend.frameon": False, "legend.fontsize": 7}
CORPORA = {
    # The directory, and whether its totals are of the source that the words are counted in.
    "German Wikipedia, security": ("wiki-de-security", False),
    "English Wikipedia, deaths": ("wiki-en-deaths", False),
    "Nine Wikipedias, climate": ("wiki-climate-9lang", False),
    "#perl6 chat": ("irc-perl6-words", True),
    "Chinese evening news": ("news-zh-words", True),
    "Chinese newspaper": ("newspaper-zh-words", True),
}
_QUICK_WORD_COUNT, _QUICK_DAY_COUNT = 40, 1100


def build_parser(doc: str, needs_data: bool = True) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=doc)
    if needs_data:
        parser.add_argument("data_directory", type=Path, help="the directory of the real corpora")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent, help="the output directory")
    parser.add_argument("--quick", action="store_true", help="a reduced form, which only shows that the script runs")
    return parser


def read_real_corpus(data_directory: Path, name: str, quick: bool = False) -> bw.Corpus:
    """Read the corpus `name` of CORPORA. With `quick`, keep only its first words and its last days."""
    directory, has_totals = CORPORA[name]
    totals = data_directory / directory / "totals.csv.gz" if has_totals else None
    corpus = bw.read_counts(data_directory / directory / "counts.csv.gz", totals)
    return bw.as_corpus(corpus.counts[:_QUICK_WORD_COUNT, -_QUICK_DAY_COUNT:], corpus.totals) if quick else corpus


def format_beta(fit: bw.Fit) -> str:
    """Return the posterior mean of beta, its interval, and the flags of the fit in bold."""
    flags = {"not converged": not fit.converged, "not identified": not fit.identified}
    flags |= {"level shifts": fit.has_level_shifts, "trend": fit.has_trend}
    return "{} ({})".format(*fit.beta.format_rounded()) + "".join(f", **{flag}**" for flag in flags if flags[flag])


class Page:
    """The Markdown file beside a script. A table goes between `<!-- NAME -->` and `<!-- end -->`."""

    def __init__(self, script: str, arguments: argparse.Namespace) -> None:
        source = Path(script).with_suffix(".md")
        if arguments.quick and arguments.out.resolve() == source.parent.resolve():
            raise SystemExit("--quick would replace the real figures. Give it another --out.")
        self._text, self._file = source.read_text("utf-8"), arguments.out / source.name
        self._dpi = 30 if arguments.quick else 100
        package_source = b"".join(map(Path.read_bytes, sorted(Path(bw.__file__).parent.rglob("*.py"))))
        cache_key = hashlib.sha256(package_source).hexdigest()[:12] + "-quick" * arguments.quick
        self._cache_directory = arguments.out / "fits" / cache_key / source.stem
        for directory in self._cache_directory, arguments.out / "figures":
            directory.mkdir(parents=True, exist_ok=True)

    def load_or_compute[Result](self, file_name: str, compute: Callable[[], Result]) -> Result:
        """Cache the result of `compute`, so that a second run with the same package source resumes the first.

        A `file_name` that ends in ".nc" holds a fit, and any other a pickle.
        """
        path = self._cache_directory / file_name
        if path.exists():
            return bw.load(path) if path.suffix == ".nc" else pickle.loads(path.read_bytes())
        result = compute()
        if not isinstance(result, bw.Fit):
            with write_atomically(path) as temporary_path:
                temporary_path.write_bytes(pickle.dumps(result))
        elif result.complete:
            result.save(path)
        else:
            raise KeyboardInterrupt  # bw.fit returns a partial fit on Ctrl-C
        return result

    def save_figure(self, name: str, figure: Figure) -> None:
        figure.savefig(self._file.parent / "figures" / f"{name}.png", dpi=self._dpi)

    def write_table(self, name: str, rows: list[dict]) -> None:
        table = pd.DataFrame(rows).astype(str)
        lines = [f"| {' | '.join(row)} |" for row in (table.columns, ["---"] * table.shape[1], *table.to_numpy())]
        match = re.search(rf"(?s)<!-- {name} -->\n(.*?)<!-- end -->", self._text)
        self._text = "\n".join([self._text[: match.start(1)] + lines[0], *lines[1:], self._text[match.end(1) :]])
        self._file.write_text(self._text, "utf-8")
        print(*lines, sep="\n", end="\n\n", flush=True)


def create_panels(titles: list[str], column_count: int, height: float = 2.5):
    """Return a figure and its axes, with one row for each title."""
    figure = Figure((min(3.1 * column_count, 13), height * len(titles)), layout="constrained")
    rows = []
    for subfigure, title in zip(figure.subfigures(len(titles), squeeze=False)[:, 0], titles, strict=True):
        subfigure.suptitle(title, fontsize=10, fontweight="bold", x=0.01, ha="left")
        rows.append(subfigure.subplots(1, column_count, squeeze=False)[0])
    return figure, rows
