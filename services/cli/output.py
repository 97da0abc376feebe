"""Results go to standard output; progress and diagnostics to standard error."""

import json
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TextIO

import click

from timbrel.common.core.progress import ProgressCallback, ignore_progress

if TYPE_CHECKING:
    from timbrel.cli.progress_bar import ProgressBar


BAR_WIDTH = 12
# Terminal escapes, line breaks, marks that reverse the text, and bytes that are not text.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# For the stages that are named after an algorithm or a MapReduce phase.
STAGE_DESCRIPTIONS = {
    "": "starting",
    "identify: map": "identify audio",
    "analyse: map": "analyse audio",
    "backfill": "compute missing features",
    "settings: map": "choose settings",
    "concepts: map": "learn tags",
    "calibrate: map": "calibrate scores",
    "pmcd: map": "sample songs",
    "pmcd: reduce": "learn tags",
    "poco-aim: map": "count tag pairs",
    "poco-aim: reduce": "count tag pairs",
    "index": "build index",
    "neighbours": "find neighbours",
    "folds": "cross-validate",
}

_progress_bars: list[ProgressBar] = []


def escape_control_characters(text: object) -> str:
    """Return `text` with Python escapes for the characters that a terminal would interpret."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], str(text))


def print_result(text: str) -> None:
    _hide_progress(sys.stdout)
    print(escape_control_characters(text), flush=True)


def print_diagnostic(text: str) -> None:
    _hide_progress(sys.stderr)
    print(escape_control_characters(text), file=sys.stderr, flush=True)


def print_json(value: Any) -> None:
    _hide_progress(sys.stdout)
    print(json.dumps(value), flush=True)


def format_count(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or f'{noun}s'}"


def format_song_name(artist: str, title: str) -> str:
    return " - ".join(filter(None, (artist, title)))


def format_score_bar(score: float) -> str:
    full_cells, eighths = divmod(round(score * BAR_WIDTH * 8), 8)
    return f"{'█' * full_cells + ' ▏▎▍▌▋▊▉'[eighths].strip():<{BAR_WIDTH}} {score:.2f}"


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Align the columns. In a terminal, the last one is truncated to fit."""
    from rich.cells import cell_len, set_cell_size

    cells = [list(headings), *([escape_control_characters(cell) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    _hide_progress(sys.stdout)
    for row_index, row in enumerate(cells):
        padded = (
            cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
        )
        line = "  ".join(padded).rstrip()
        if sys.stdout.isatty() and cell_len(line) > (
            terminal_width := shutil.get_terminal_size().columns
        ):
            line = set_cell_size(line, terminal_width - 1) + "…"
        click.secho(line, bold=row_index == 0 or None)


def print_listing[Item](
    items: Iterable[Item],
    columns: Mapping[str, Callable[[Item], object]],
    as_json: bool,
    convert_to_json: Callable[[Item], Any],
) -> None:
    """Print a line of JSON for each item, or a table with these columns."""
    if as_json:
        for item in items:
            print_json(convert_to_json(item))
    else:
        print_table(list(columns), ([cell(item) for cell in columns.values()] for item in items))


@contextmanager
def show_progress() -> Iterator[ProgressCallback]:
    """Yield a callback that draws a bar in a terminal, and elsewhere prints each stage."""
    descriptions = set()

    def print_stage(stage: str, done: int, total: int) -> None:
        if stage and (description := _describe_stage(stage)) not in descriptions:
            descriptions.add(description)
            print_diagnostic(f"{description}...")

    with show_terminal_progress() as update_bar:
        update_bar("", 0, 0)
        yield update_bar if sys.stderr.isatty() else print_stage


@contextmanager
def show_terminal_progress() -> Iterator[ProgressCallback]:
    """Yield a callback that draws a bar in a terminal, and elsewhere does nothing.

    This module's functions hide the bar before they print to the terminal.
    """
    if not sys.stderr.isatty():
        yield ignore_progress
        return

    from timbrel.cli.progress_bar import ProgressBar

    _progress_bars.append(bar := ProgressBar())
    try:
        yield lambda stage, done, total: bar.update_bar(_describe_stage(stage), done, total)
    finally:
        _progress_bars.pop().hide_bar()


def _describe_stage(stage: str) -> str:
    """Keep a suffix such as `(waiting for Kafka)`."""
    name, separator, suffix = stage.partition(" (")
    return STAGE_DESCRIPTIONS.get(name, name) + separator + suffix


def _hide_progress(stream: TextIO) -> None:
    if _progress_bars and stream.isatty():
        _progress_bars[-1].hide_bar()
