"""The commands that change and list the catalogue."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

import timbrel
from timbrel.cli.descriptors import (
    format_bpm,
    format_duration,
    format_key,
    parse_bpm_option,
    parse_key_option,
)
from timbrel.cli.options import json_option, sheet_option, split_tag_options
from timbrel.cli.output import (
    format_count,
    print_diagnostic,
    print_listing,
    print_result,
)
from timbrel.cli.song_ids import resolve_song_id
from timbrel.common.core.attributes import normalise_attribute

if TYPE_CHECKING:
    from timbrel.v1.catalog_pb2 import Song


@click.command()
@click.argument("ids", nargs=-1, metavar="[ID]...", help="Only these songs, by id or path.")
@json_option
def list_songs(ids: tuple[str, ...], as_json: bool) -> None:
    """List songs and their tags."""
    with timbrel.Client() as client:
        named_songs = (client.song(resolve_song_id(client, name)) for name in ids)
        _print_songs(named_songs if ids else client.songs(), as_json)


@click.command()
@json_option
def list_tags(as_json: bool) -> None:
    """List the catalogue's and the vocabulary's tags.

    A tag with `no` under `prior` cannot be scored until some songs have it.
    """
    with timbrel.Client() as client:
        print_listing(
            client.tags(),
            {
                "songs": lambda tag: tag.songs,
                "attribute": lambda tag: tag.attribute or "-",
                "prior": lambda tag: "yes" if tag.has_prior else "no",
                "tag": lambda tag: tag.name,
            },
            as_json,
            lambda tag: {
                "name": tag.name,
                "attribute": tag.attribute or None,
                "songs": tag.songs,
                "has_prior": tag.has_prior,
            },
        )


@click.command()
@click.argument("song_id", metavar="ID", help="The song's id or path.")
@click.option("--add", multiple=True, metavar="TAG", help="A tag to accept. May be repeated.")
@click.option("--remove", multiple=True, metavar="TAG", help="A tag to reject. May be repeated.")
@click.option(
    "--clear",
    multiple=True,
    metavar="TAG",
    help="A tag whose decision to withdraw. May be repeated.",
)
@click.option("--bpm", metavar="N", help="The tempo, or `auto` to withdraw yours.")
@click.option(
    "--key", metavar="KEY", help="The key, such as 'F# minor' or 11A, or `auto` to withdraw yours."
)
@click.option(
    "--attribute",
    default="",
    metavar="NAME",
    help="The tags' attribute. Default: Timbrel assigns one.",
)
@click.option("--user", default="", metavar="NAME", help="Whose tags they are.")
@json_option
def retag_song(
    song_id: str,
    add: tuple[str, ...],
    remove: tuple[str, ...],
    clear: tuple[str, ...],
    bpm: str | None,
    key: str | None,
    attribute: str,
    user: str,
    as_json: bool,
) -> None:
    """Accept or reject tags, or set the tempo or key. No later scan or manifest undoes that."""
    from timbrel.v1.song_pb2 import Tagging

    def parse_taggings(cells: Sequence[str]) -> list[Tagging]:
        texts = split_tag_options(cells)
        return [
            Tagging(text=text, attribute=normalise_attribute(attribute), user=user)
            for text in texts
        ]

    if not (add or remove or clear) and bpm is None and key is None:
        raise click.UsageError("Give --add, --remove, --clear, --bpm or --key.")
    bpm_value, key_value = parse_bpm_option(bpm), parse_key_option(key)
    with timbrel.Client() as client:
        song = client.retag(
            resolve_song_id(client, song_id),
            add=parse_taggings(add),
            remove=parse_taggings(remove),
            clear=parse_taggings(clear),
            bpm=bpm_value,
            key=key_value,
        )
    _print_songs([song], as_json)


@click.command()
@click.argument("ids", nargs=-1, required=True, metavar="ID...", help="The songs' ids or paths.")
def remove_songs(ids: tuple[str, ...]) -> None:
    """Remove songs. Scanning their directory does not bring them back; adding the file does."""
    with timbrel.Client() as client:
        client.remove(*(resolve_song_id(client, name) for name in ids))
    print_result(f"Removed {format_count(len(set(ids)), 'song')}.")


@click.command()
@click.argument(
    "file",
    type=click.Path(path_type=Path),
    required=False,
    help="A table with the columns tag, attribute, aliases and role.",
)
@click.option("--reset", is_flag=True, help="Go back to the default.")
@click.option("--closed", is_flag=True, help="Recommend only its tags.")
@sheet_option
def set_vocabulary(file: Path | None, reset: bool, closed: bool, sheet: str) -> None:
    """Set your own tags, attributes, aliases and blocked tags."""
    if bool(file) == reset:
        raise click.UsageError("Give either a file or --reset.")
    if reset and (closed or sheet):
        raise click.UsageError("--closed and --sheet need a file.")
    with timbrel.Client() as client:
        unassigned_tags = client.set_vocabulary(file, closed=closed, sheet=sheet)
    if unassigned_tags:
        print_diagnostic(
            f"No attribute for {format_count(len(unassigned_tags), 'tag')}, such as "
            f"{unassigned_tags[0]!r}. Fill in the `attribute` column to have them recommended."
        )
    print_result(
        "Saved. It applies to pretrained tags now, and to the catalogue's after `timbrel train`."
    )


def _print_songs(songs: Iterable[Song], as_json: bool) -> None:
    from timbrel.common.api.json_format import convert_message_to_dict

    print_listing(
        songs,
        {
            "id": lambda song: song.id,
            "artist": lambda song: song.artist,
            "title": lambda song: song.title,
            "bpm": lambda song: format_bpm(song.descriptors),
            "key": lambda song: format_key(song.descriptors),
            "duration": lambda song: format_duration(song.descriptors),
            "tags": lambda song: "; ".join(dict.fromkeys(tag.text for tag in song.tags)),
        },
        as_json,
        convert_message_to_dict,
    )
