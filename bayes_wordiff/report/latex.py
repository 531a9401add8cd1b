"""LaTeX output that compiles for any characters in the words."""

import re
from collections.abc import Iterable

from bayes_wordiff.utils.rendering import Table

_ESCAPES = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "β": r"\ensuremath{\beta}",
    "κ": r"\ensuremath{\kappa}",
    "η": r"\ensuremath{\eta}",
    "δ": r"\ensuremath{\delta}",
    "≤": r"\ensuremath{\leq}",
    "“": r"\textquotedblleft{}",
    "”": r"\textquotedblright{}",
}
_BUILT_IN_LETTERS = "ßæøœłàáâãäåçèéêëìíîïñòóôõöùúûüýÿčćďěğňńőřśšşťůűźżž"
"""The non-ASCII letters that pdflatex typesets without a package, in either case."""

_LETTER_MACRO = r"""% pdflatex prints the code point of an unsupported letter. XeLaTeX and LuaLaTeX print the letter.
\ifdefined\Umathcode\providecommand\wordiffletter[2]{#1}\else\providecommand\wordiffletter[2]{[U+#2]}\fi
"""
_PREAMBLE = r"""% \input this with \usepackage{booktabs}, or compile it alone.
\ifdefined\small\else\def\wordiffalone{\end{document}}\documentclass{article}\usepackage{booktabs}\begin{document}\fi
"""


def escape_text(text: str) -> str:
    """Return LaTeX that typesets `text` literally."""
    # The empty group prevents the ligatures of repeated hyphens, quotes and commas.
    return re.sub(r"([-',])(?=\1)", r"\1{}", "".join(map(_escape_character, text)))


def _escape_character(character: str) -> str:
    if character in _ESCAPES or character.isascii() or character in _BUILT_IN_LETTERS + _BUILT_IN_LETTERS.upper():
        return _ESCAPES.get(character, character)
    return rf"\wordiffletter{{{character}}}{{{ord(character):04X}}}"


def replace_minus_signs(source: str) -> str:
    """Typeset the hyphens of negative numbers and of subtractions in the LaTeX `source` as minus signs."""
    return re.sub(r"(?<![^ (])-(?=[\d ])", r"$-$", source)


def prepend_definitions(source: str) -> str:
    """Define the macro for unsupported letters if the LaTeX `source` uses it."""
    return _LETTER_MACRO * (r"\wordiffletter" in source) + source


def render_tables(tables: Iterable[Table]) -> str:
    """Return a file of booktabs tables that compiles either alone or as an input of another document."""
    return _PREAMBLE + prepend_definitions("\n".join(map(_render_table, tables))) + "\\csname wordiffalone\\endcsname\n"


def _render_table(table: Table) -> str:
    # The braces prevent a word such as [x] or *y from becoming an argument of the line break before it.
    columns = (
        [f"{{{escape_text(cell)}}}" if is_left_aligned else replace_minus_signs(escape_text(cell)) for cell in cells]
        for cells, is_left_aligned in table.columns
    )
    header, *rows = (" & ".join(row) + r" \\" for row in zip(*columns, strict=True))
    alignment = "".join("l" if is_left_aligned else "r" for _, is_left_aligned in table.columns)
    lines = [r"\begin{table}[htbp]", r"\centering\footnotesize\setlength{\tabcolsep}{3pt}"]
    lines.append(rf"\caption{{{escape_text(table.caption)}}}\smallskip")
    lines += [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([*lines, r"\end{tabular}", r"\end{table}", ""])
