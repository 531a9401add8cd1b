"""Display elements that hold plain text, and their rendering as terminal text or HTML."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from html import escape

from rich.cells import cell_len

LINE_WIDTH = 100


@dataclass(frozen=True)
class Headline:
    """An emphasised line, followed by any flags from `format_warning_flags`."""

    text: str
    warning_flags: str = ""


@dataclass(frozen=True)
class BulletList:
    """A title above a list of items."""

    title: str
    items: Sequence[str]


@dataclass(frozen=True)
class KeyValueTable:
    """Labels, each with its lines of text. A label without lines is omitted."""

    entries: dict[str, Sequence[str]]


@dataclass(frozen=True)
class Table:
    """Rows of formatted cells under a header. A column whose cells are all empty is omitted."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    left_aligned_columns: tuple[int, ...] = (0,)
    """The indices of the text columns, which may be negative. The other columns are right-aligned."""
    caption: str = ""

    @property
    def columns(self) -> list[tuple[Sequence[str], bool]]:
        """Each non-empty column's cells, header first, and whether it is left-aligned."""
        left_aligned = {index % len(self.header) for index in self.left_aligned_columns}
        columns = enumerate(zip(self.header, *self.rows, strict=True))
        return [(cells, index in left_aligned) for index, cells in columns if any(cells[1:])]


type DisplayElement = str | Headline | BulletList | KeyValueTable | Table


class Displayable:
    """A base class that derives the terminal and notebook representations from `build_elements`."""

    def build_elements(self) -> Iterable[DisplayElement]:
        """Return the elements that display this object."""
        raise NotImplementedError

    def build_conclusion(self) -> Iterable[DisplayElement]:
        """Return the elements that a terminal must still show after all of `build_elements` is printed."""
        return [element for element in self.build_elements() if isinstance(element, Headline)]

    def __repr__(self) -> str:
        return render_text(self.build_elements())

    def _repr_html_(self) -> str:
        return render_html(self.build_elements())


def render_text(elements: Iterable[DisplayElement]) -> str:
    """Render elements for a terminal, wrapped at LINE_WIDTH."""
    return "\n\n".join(filter(None, ("\n".join(_render_lines(element)) for element in elements)))


def _render_lines(element: DisplayElement) -> Iterator[str]:
    match element:
        case str():
            yield _wrap_text(element)
        case Headline():
            yield _wrap_text(element.text) + element.warning_flags
        case BulletList():
            yield _wrap_text(element.title)
            yield from (_wrap_text(item, "  - ", "    ") for item in element.items)
        case KeyValueTable():
            width = max(len(label) for label, lines in element.entries.items() if lines) + 2
            for label, lines in element.entries.items():
                for index, line in enumerate(lines):
                    yield _wrap_text(line, ("" if index else label).ljust(width), " " * (width + 2))
        case Table() if element.rows:
            yield from [_wrap_text(element.caption)] * bool(element.caption)
            rows = zip(*(_pad_cells(*column) for column in element.columns), strict=True)
            yield from ("  ".join(row).rstrip() for row in rows)


def _wrap_text(text: str, initial_indent: str = "", subsequent_indent: str = "") -> str:
    return textwrap.fill(
        text, LINE_WIDTH, initial_indent=initial_indent, subsequent_indent=subsequent_indent, break_on_hyphens=False
    )


def _pad_cells(cells: Sequence[str], is_left_aligned: bool) -> list[str]:
    """Pad to one terminal width, in which a CJK character counts twice."""
    width = max(map(cell_len, cells))
    return [
        cell + padding if is_left_aligned else padding + cell
        for cell in cells
        for padding in [" " * (width - cell_len(cell))]
    ]


def render_html(elements: Iterable[DisplayElement]) -> str:
    """Render elements as an HTML fragment, with all text escaped."""
    # These classes stop a notebook's MathJax from typesetting a word such as $x$.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(map(_render_html_element, elements))}</div>'


def _render_html_element(element: DisplayElement) -> str:
    match element:
        case Headline():
            flags = f" <mark>{escape(element.warning_flags.strip())}</mark>" * bool(element.warning_flags)
            return f"<p><strong>{escape(element.text)}</strong>{flags}</p>"
        case BulletList():
            items = "".join(f"<li>{escape(item)}</li>" for item in element.items)
            return f"<p>{escape(element.title)}</p><ul>{items}</ul>"
        case KeyValueTable():
            rows = (
                [_render_cell("th", label, True), f'<td style="text-align:left">{"<br>".join(map(escape, lines))}</td>']
                for label, lines in element.entries.items()
                if lines
            )
            return f'<table class="key-value">{_render_rows(rows)}</table>'
        case Table() if element.rows:
            header = [_render_cell("th", cells[0], is_left) for cells, is_left in element.columns]
            columns = ([_render_cell("td", cell, is_left) for cell in cells[1:]] for cells, is_left in element.columns)
            body = _render_rows(zip(*columns, strict=True))
            table = f"<table><thead>{_render_rows([header])}</thead><tbody>{body}</tbody></table>"
            return f'{_render_html_element(element.caption)}<div class="wide">{table}</div>'
    return f"<p>{escape(element)}</p>" if isinstance(element, str) and element else ""


def _render_cell(tag: str, text: str, is_left_aligned: bool) -> str:
    return f'<{tag} style="text-align:{"left" if is_left_aligned else "right"}">{escape(text)}</{tag}>'


def _render_rows(rows: Iterable[Iterable[str]]) -> str:
    return "".join(f"<tr>{''.join(cells)}</tr>" for cells in rows)
