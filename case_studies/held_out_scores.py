"""Do bursts, and then a richer annual cycle, improve the held-out score on the real corpora?

usage: python case_studies/held_out_scores.py DATA_DIRECTORY [WORD_DAYS [CORPUS_COUNT]]      (60000 6)

Prints a Markdown table of each variant's score minus that of rd-robust, in nats, with its standard error. The score is
that of `compare --method marginal`, which is called directly because `compare` gives all models the same cycles.
"""

import sys
from pathlib import Path

from pages import CORPORA

import bayes_wordiff as bw
from bayes_wordiff.analysis.comparison.scores import compute_score_difference
from bayes_wordiff.analysis.refit import prepare_refits
from bayes_wordiff.inference.scoring.laplace import compute_word_elpd
from bayes_wordiff.inference.scoring.predictive import ScoredCounts

BASELINE = bw.load_spec("rd-robust")


def replace_cycles(**changes):
    return BASELINE.model_copy(update={"cycles": BASELINE.cycles.model_copy(update=changes)})


VARIANTS = {
    "`rd`": bw.load_spec("rd"),
    "`rd-persistent`": bw.load_spec("rd-persistent"),
    "4 annual harmonics": replace_cycles(annual_harmonics=4),
    "Seasonal prior sd 0.1": replace_cycles(sigma=0.1),
    "Both": replace_cycles(annual_harmonics=4, sigma=0.1),
}
"""A narrower prior lowers the cost of each further harmonic, so it is tried with and without them."""


def main(data_directory: Path, word_day_count: int = 60_000, corpus_count: int = len(CORPORA)) -> None:
    print("| Corpus | Words x days |", " | ".join(VARIANTS), "|")
    print("|---" * (2 + len(VARIANTS)) + "|")
    for name, (directory, has_totals) in list(CORPORA.items())[:corpus_count]:
        totals = data_directory / directory / "totals.csv.gz" if has_totals else None
        corpus = bw.read_counts(data_directory / directory / "counts.csv.gz", totals)
        selection = prepare_refits(corpus, None, {"method": "marginal"}).limit_words(word_day_count).selection
        baseline = compute_word_elpd(ScoredCounts.from_selection(selection, BASELINE), BASELINE)
        elpds = (
            compute_word_elpd(ScoredCounts.from_selection(selection, spec), spec, baseline)
            for spec in VARIANTS.values()
        )
        cells = ("{:+,.0f} ({:,.0f})".format(*compute_score_difference(elpd, baseline)) for elpd in elpds)
        print(f"| {name} | {len(selection.words)} x {len(selection.dates):,} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
