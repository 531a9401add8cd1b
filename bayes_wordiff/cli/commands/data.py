"""The commands that write or describe a counts file."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

import bayes_wordiff as bw
from bayes_wordiff.cli.inputs import Reader, add_reader_options, print_notes
from bayes_wordiff.cli.options import (
    CountsPaths,
    DateOrder,
    DayCount,
    Encoding,
    EndDate,
    ExcludedWordsPath,
    FigurePath,
    JsonFlag,
    OverwriteFlag,
    StartDate,
    TopicCount,
    WordCount,
    add_fit_options,
)
from bayes_wordiff.cli.output_kinds import COUNTS, FIGURE, SIMULATED_COUNTS, OutputKind
from bayes_wordiff.cli.outputs import InputPath, print_and_save_result, validate_output_path
from bayes_wordiff.config import defaults

_CountsOutput = Annotated[Path, Option(help="The counts file to write: .csv, .tsv, .csv.gz, .parquet or .nc.")]


@add_reader_options
@add_fit_options(["min_mean", "normalisation"])
def describe(
    reader: Reader,
    options: dict,
    counts: CountsPaths,
    out: FigurePath = None,
    overwrite: OverwriteFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """List what was read, and what a fit would mask or exclude."""
    validate_output_path(out, FIGURE, overwrite, *counts, *reader.input_paths)
    print_and_save_result(bw.describe(reader.read_counts(counts, quiet=True), **options), as_json, "description", out)


def pageviews(
    out: _CountsOutput,
    contact: Annotated[
        str, Option(envvar="BAYES_WORDIFF_CONTACT", help="Your email address or web page, which Wikimedia requires.")
    ],
    titles: Annotated[list[str] | None, Argument(help="Titles of articles.")] = None,
    titles_file: Annotated[Path | None, Option("--titles", help="A text file with a title on each line.")] = None,
    top: Annotated[int | None, Option(help="Or take this number of the project's most read articles.")] = None,
    project: Annotated[str, Option(help="The wiki, such as de.wikipedia.")] = "en.wikipedia",
    start: Annotated[str, Option(help="The first date.")] = "2015-07-01",
    end: Annotated[str | None, Option(help="The last date. Default: the end of the last loaded month.")] = None,
    access: Annotated[str, Option(help="all-access, desktop, mobile-app or mobile-web.")] = "all-access",
    agent: Annotated[str, Option(help="auto, user, all-agents, spider or automated.")] = "auto",
    cache: Annotated[Path | None, Option(help="The directory of cached responses. Default: OUT.cache.")] = None,
    url: Annotated[str, Option(help="The base URL of the API.")] = defaults.PAGEVIEWS_URL,
    wiki_url: Annotated[
        str | None, Option(help="The MediaWiki API (api.php) that --top asks for the namespaces and the main page.")
    ] = None,
    encoding: Encoding = "utf-8-sig",
    overwrite: OverwriteFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Download Wikipedia's page views into a counts file. The same command resumes."""
    from bayes_wordiff.io.formats.text import read_lines

    _validate_counts_output(out, COUNTS, overwrite, titles_file)
    corpus = bw.pageviews(
        [*(titles or []), *(read_lines(titles_file, encoding) if titles_file else [])],
        contact=contact,
        top=top,
        project=project,
        start=start,
        end=end,
        access=access,
        agent=agent,
        cache=cache or Path(f"{out}.cache"),
        url=url,
        wiki_url=wiki_url,
    )
    _write_corpus(corpus, out, as_json)


def count(
    documents: Annotated[
        list[Path], Argument(help="CSV, JSON or JSON Lines files with a date and a text in each row.")
    ],
    out: _CountsOutput,
    by: Annotated[str, Option(help="The unit to count: occurrences or documents.")] = "occurrences",
    tokeniser: Annotated[str, Option(help="words, whitespace, or a function of yours as module:function.")] = "words",
    keep_case: Annotated[bool, Option("--keep-case", help="Count Rain and rain separately.")] = False,
    keep_markup: Annotated[
        bool, Option("--keep-markup", help="Count URLs, HTML and placeholders such as [deleted] as text.")
    ] = False,
    words: Annotated[Path | None, Option(help="A text file with a word or phrase to count on each line.")] = None,
    top: Annotated[int, Option(help="Or keep this number of the most frequent words.")] = defaults.TOP_WORDS,
    exclude_words: ExcludedWordsPath = None,
    aggregate: Annotated[
        str | None, Option("--aggregate", "--time-step", help="hour, day, week, month or year. Default: day.")
    ] = None,
    date_column: Annotated[str | None, Option(help="Default: a conventional name, such as date.")] = None,
    text_column: Annotated[str | None, Option(help="Default: a conventional name, such as text.")] = None,
    documents_key: Annotated[str | None, Option(help="The key of the documents, if a JSON file has several.")] = None,
    start: StartDate = None,
    end: EndDate = None,
    encoding: Encoding = "utf-8-sig",
    date_order: DateOrder = None,
    overwrite: OverwriteFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Count the words of dated documents into a counts file."""
    _validate_counts_output(out, COUNTS, overwrite, *documents, words, exclude_words)
    corpus = bw.count(
        documents,
        by=by,
        tokeniser=tokeniser,
        keep_case=keep_case,
        words=words,
        exclude_words=exclude_words,
        aggregate=aggregate,
        keep_markup=keep_markup,
        documents_key=documents_key,
        start=start,
        end=end,
        top=top,
        date_column=date_column,
        text_column=text_column,
        encoding=encoding,
        date_order=date_order,
    )
    _write_corpus(corpus, out, as_json)


@add_fit_options(["model", "link", "noise", "seed"], model=defaults.PAPERS_MODEL)
def simulate(
    context: Context,
    options: dict,
    out: _CountsOutput,
    words: WordCount = 100,
    days: DayCount = 730,
    time_step: Annotated[
        str, Option(help="hour, day, week, month or year. --days is the number of these steps.")
    ] = "day",
    beta: Annotated[float | None, Option(help="Default: the model's fixed value, or 0.5.")] = None,
    beta_spread: Annotated[float | None, Option(help="The sd of the words' exponents. Default: 0.")] = None,
    kappa: Annotated[float | None, Option(help="Replaces --beta for --model dissipative. Default: 0.9.")] = None,
    persistence: Annotated[
        float | None, Option(help="The AR(1) coefficient of the noise. Default: 0, or 0.35 if the model estimates it.")
    ] = None,
    burst_rate: Annotated[
        float | None, Option(help="Bursts per word and year. Default: 0, or 6 for --model rd-robust.")
    ] = None,
    burst_size: Annotated[
        float | None, Option(help="The mean excess of a burst's size over 0.35, on the link scale. Default: 0.6.")
    ] = None,
    burst_persistence: Annotated[
        float | None, Option(help="From 0, for bursts that last a day, to 1 for weeks. Default: 0.4.")
    ] = None,
    df: Annotated[float | None, Option(help="Default: the model's fixed value, or 4.")] = None,
    skew: Annotated[float | None, Option(help="Default: the model's, or 2 with --noise noncentral-t, or 0.")] = None,
    noise_df: Annotated[float | None, Option(help="Another df for the noise. Default: that of the shocks.")] = None,
    noise_skew: Annotated[float | None, Option(help="Another skew for the noise. Default: that of the shocks.")] = None,
    min_mean: Annotated[float, Option(help="The lower bound of the words' log-uniform mean counts.")] = 30.0,
    max_mean: Annotated[float, Option(help="Their upper bound.")] = 3000.0,
    shock_sd: Annotated[float | None, Option(help="The median over words. Default: 0.08.")] = None,
    noise_sd: Annotated[float | None, Option(help="The median over words. Default: 0.08.")] = None,
    log_sd: Annotated[float | None, Option(help="The sd of the logarithms of those two. Default: 0.3.")] = None,
    daily: Annotated[float, Option(help="The root mean square of the daily cycle of hourly counts.")] = 0.0,
    weekly: Annotated[float, Option(help="The root mean square of the weekly cycle in the log rate.")] = 0.0,
    annual: Annotated[float, Option(help="The root mean square of the annual cycle in the log rate.")] = 0.0,
    missing: Annotated[float, Option(help="The fraction of days that is missing, in runs of a week.")] = 0.0,
    topics: TopicCount = defaults.TOPICS,
    topic_share: Annotated[float, Option(help="The topic's fraction of each word's shock variance.")] = 0.0,
    start: Annotated[str, Option(help="The first date.")] = "2020-01-01",
    overwrite: OverwriteFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Write a counts file drawn from a model."""
    _validate_counts_output(out, SIMULATED_COUNTS, overwrite, options["model"])
    output_options = "out", "overwrite", "as_json"
    corpus = bw.simulate(**{name: value for name, value in context.params.items() if name not in output_options})
    bw.write_counts(corpus, out)
    assert corpus.truth is not None
    name = "beta" if "beta" in corpus.truth else "kappa"
    true_value = round(float(corpus.truth[name]), 12)
    summary = {"out": str(out), "words": words, "days": days, f"true_{name}": true_value, "seed": options["seed"]}
    summary |= {"time_step": time_step}
    message = f"Wrote {words:,} words x {days:,} {time_step}s with {name} = {true_value:g} to {out}."
    print(json.dumps(summary) if as_json else message)


def _validate_counts_output(output_path: Path, kind: OutputKind, overwrite: bool, *input_paths: InputPath) -> None:
    from bayes_wordiff.io.counts import validate_counts_suffix

    validate_counts_suffix(output_path)
    validate_output_path(output_path, kind, overwrite, *input_paths)


def _write_corpus(corpus: bw.Corpus, output_path: Path, as_json: bool) -> None:
    print_notes(corpus)
    bw.write_counts(corpus, output_path)
    word_count, day_count = corpus.counts.shape
    summary = {
        "out": str(output_path),
        "words": word_count,
        "days": day_count,
        "time_step": corpus.time_step,
        "notes": list(corpus.notes),
    }
    message = f"Wrote {word_count:,} words x {day_count:,} {corpus.time_step}s, with their totals, to {output_path}."
    print(json.dumps(summary) if as_json else message)
