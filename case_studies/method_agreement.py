"""Do the two methods agree on the same words of each real corpus? Prints a Markdown table.

The latent fits have one short chain, so their estimates include some Monte Carlo error.
"""

import argparse
from math import hypot
from pathlib import Path

from pages import CORPORA, read_real_corpus

import bayes_wordiff as bw

WORD_DAYS, WORD_BATCH_SIZE = 60_000, 8


def main(data_directory: Path) -> None:
    print("| Corpus | Words | `latent` | `marginal` | Difference | Difference in sds |\n|---|---|---|---|---|---|")
    for name in CORPORA:
        corpus = read_real_corpus(data_directory, name)
        word_count = WORD_BATCH_SIZE * max(round(WORD_DAYS / len(corpus.dates) / WORD_BATCH_SIZE), 1)
        latent = bw.fit(corpus, max_words=word_count, chains=1, draws=200, progress=False)
        marginal = bw.fit(corpus, method="marginal", max_words=word_count, progress=False).beta
        # The interval of `beta` is widened where the methods disagree, so the test uses the realised exponent's.
        latent_sd = hypot(latent.posterior["beta_realised"].std(), latent.adjustment.shared_sd)
        mean = float(latent.posterior["beta_realised"].mean())
        print(
            f"| {name} | {word_count} | {mean:.3f} ± {latent_sd:.3f} | {marginal.mean:.3f} ± {marginal.sd:.3f} "
            f"| {mean - marginal.mean:+.3f} | {(mean - marginal.mean) / hypot(latent_sd, marginal.sd):+.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    main(parser.parse_args().data_directory)
