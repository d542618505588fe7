"""Prints results as a Markdown table that also reads well in a terminal."""

import textwrap
from collections.abc import Mapping, Sequence


def print_heading(title: str, method: str) -> None:
    print(f"\n## {title}\n\n{textwrap.fill(method, 100)}\n", flush=True)


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]], labels: int = 1) -> None:
    """The first `labels` columns are aligned left, and the figures after them right."""
    widths = [max(map(len, column)) for column in zip(header, *rows)]
    rule = ["-" * (width - 1) + ("-" if i < labels else ":") for i, width in enumerate(widths)]
    for row in (header, rule, *rows):
        cells = (
            cell.ljust(width) if i < labels else cell.rjust(width)
            for i, (cell, width) in enumerate(zip(row, widths))
        )
        print(f"| {' | '.join(cells)} |", flush=True)


def print_figures(figures: Mapping[str, Mapping[str, float]],
                  columns: Mapping[str, tuple[str, str]]) -> None:
    """Prints a row for each server. `columns` gives a title and a format for each figure."""
    print_table(["server", *(title for title, _ in columns.values())],
                [[kind, *(format(row[key], spec) if key in row else "-"
                          for key, (_, spec) in columns.items())] for kind, row in figures.items()])
