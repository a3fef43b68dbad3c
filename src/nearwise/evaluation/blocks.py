"""Headings, lines and tables, for a terminal or a notebook. Users' text is shown, never obeyed."""

import html
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from nearwise.runtime import printable, shortened

_WIDEST_CELL = 200


class Heading(NamedTuple):
    text: str


class Grid(NamedTuple):
    rows: Sequence[Sequence[object]]
    right: Sequence[int] = ()  # the columns that are lined up at their ends

    def cells(self) -> list[list[str]]:
        return [[printable(shortened(str(cell), _WIDEST_CELL)) for cell in row] for row in self.rows]

    def lines(self) -> Iterator[str]:
        from rich.cells import cell_len

        cells = self.cells()
        widths = [max(map(cell_len, column)) for column in zip(*cells)]
        for row in cells:
            gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths)]
            padded = (
                gap + cell if at in self.right else cell + gap
                for at, (cell, gap) in enumerate(zip(row, gaps))
            )
            yield "  " + "  ".join(padded).rstrip()


Block = Heading | Grid | str


def as_plain_text(blocks: Iterable[Block]) -> str:
    def text(block: Block) -> str:
        if isinstance(block, Grid):
            return "\n".join(block.lines())
        return printable(block) if isinstance(block, str) else f"\n{printable(block.text)}"

    return "\n".join(map(text, blocks))


def as_html(blocks: Iterable[Block]) -> str:
    def tagged(tag: str, text: str) -> str:
        return f"<{tag}>{html.escape(printable(text))}</{tag}>"

    def markup(block: Block) -> str:
        if isinstance(block, Grid):
            rows = ("".join(tagged("td", cell) for cell in row) for row in block.cells())
            return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"
        return tagged("p", block) if isinstance(block, str) else tagged("h4", block.text)

    return f"<div>{''.join(map(markup, blocks))}</div>"
