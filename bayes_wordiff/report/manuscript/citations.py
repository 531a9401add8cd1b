"""Citations within a manuscript's text, and their rendering as plain text and as LaTeX."""

import re

from bayes_wordiff.report import latex

CITATIONS = {
    "watanabe-adjectives": "Watanabe, Ultraslow diffusion in language",
    "watanabe2018": "Watanabe 2018",
    "hoffman2014": "Hoffman and Gelman 2014",
    "vehtari2021": "Vehtari et al. 2021",
    "dickey1971": "Dickey 1971",
    "cochran1954": "Cochran 1954",
    "myllymaki2017": "Myllymäki et al. 2017",
    "pymc": "Abril-Pla et al. 2023",
    "arviz": "Martin et al. 2026",
    "numpy": "Harris et al. 2020",
    "scipy": "Virtanen et al. 2020",
    "xarray": "Hoyer and Hamman 2017",
    "numba": "Lam et al. 2015",
}
"""The author-year text for each key of `templates/references.bib`."""

_CITATION_PATTERN = re.compile("\x02(.*?)\x03")
"""The delimiters are control characters, which `sanitise_name` removes from users' text."""


def cite(*keys: str) -> str:
    """Return the markup that cites `keys` of CITATIONS. It follows a word without a space."""
    return f"\x02{','.join(keys)}\x03"


def render_plain_text(text: str) -> str:
    """Replace each citation by its authors and years in parentheses."""
    return _CITATION_PATTERN.sub(lambda match: f" ({'; '.join(CITATIONS[key] for key in match[1].split(','))})", text)


def render_latex(text: str) -> str:
    r"""Escape `text`, and replace each citation by \cite."""
    return _CITATION_PATTERN.sub(r"~\\cite{\1}", latex.replace_minus_signs(latex.escape_text(text)))
