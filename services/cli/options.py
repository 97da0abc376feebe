"""The options that several commands share, and their parsers."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import click

from timbrel.common.core import limits

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

attributes_option = click.option(
    "--attributes", default="", metavar="A,B", help="Only these, such as genre,mood."
)
audio_root_option = click.option(
    "--audio-root",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Find the manifests' files below this.",
)
column_option = click.option(
    "--column",
    multiple=True,
    metavar="HEADING=FIELD",
    help="Read a column as this field. May be repeated.",
)
force_option = click.option(
    "--force", is_flag=True, help="Replace the file even if this command did not write it."
)
force_restore_option = click.option(
    "--force", is_flag=True, help="Replace the catalogue's data, and what is published."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
known_option = click.option(
    "--known",
    multiple=True,
    metavar="TAG",
    help="A tag that the song already has. May be repeated.",
)
min_score_option = click.option(
    "--min-score",
    type=click.FloatRange(0, 1),
    default=0,
    metavar="SCORE",
    help="Leave out tags that score less.",
)
sheet_option = click.option(
    "--sheet", default="", metavar="NAME", help="The sheet to read from a workbook."
)
top_option = click.option(
    "--top",
    type=click.IntRange(1, limits.MAX_TOP_N),
    default=5,
    show_default=True,
    metavar="N",
    help="Tags per attribute.",
)


def combine_options(*options: Decorator) -> Decorator:
    """Return one decorator that declares `options` in this order."""

    def apply_options(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return apply_options


def build_listing_group(help_text: str) -> click.Group:
    """Return a group that runs its `list` command if no other is given."""

    @click.group(help=help_text, invoke_without_command=True)
    @json_option
    @click.pass_context
    def group(context: click.Context, as_json: bool) -> None:
        if context.invoked_subcommand is None:
            context.invoke(group.commands["list"], as_json=as_json)

    return group


def split_attributes(text: str) -> list[str]:
    return [name for name in text.split(",") if name.strip()]


def split_tag_options(texts: Sequence[str]) -> list[str]:
    """Return the tags of a repeated option, each value of which may be a list."""
    if not texts:
        return []
    from timbrel.tables import split_values

    return [tag for text in texts for tag in split_values(text)]


def parse_column_options(texts: Iterable[str]) -> dict[str, str]:
    return dict(map(_parse_column_option, texts))


def _parse_column_option(text: str) -> tuple[str, str]:
    heading, _, field = text.rpartition("=")
    if not heading.strip() or not field.strip():
        raise click.UsageError(f"--column takes HEADING=FIELD; got {text!r}.")
    return heading.strip(), field.strip()
