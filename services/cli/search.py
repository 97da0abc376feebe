"""`timbrel search` and `timbrel playlist`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

import timbrel
from timbrel.cli.descriptors import format_bpm, format_key
from timbrel.cli.options import combine_options, force_option, json_option
from timbrel.cli.output import format_count, print_diagnostic, print_listing
from timbrel.cli.output_file import OutputKind, build_signature_matcher, open_output_file
from timbrel.cli.song_ids import resolve_song_id
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.limits import MAX_HITS

if TYPE_CHECKING:
    from collections.abc import Iterable

    from timbrel.client.search import Bounds, QueryOptions
    from timbrel.v1.search_pb2 import ParsedQuery, SongHit

MAX_LISTED_TAGS = 5
# The least score of a recommended tag that is listed beside a song's own.
MIN_LISTED_SCORE = 0.3

query_argument = click.argument(
    "words",
    nargs=-1,
    metavar="[QUERY]",
    help='Free text, such as "warm acoustic guitar, no drums, around 90 bpm".',
)
tag_option = click.option(
    "--tag", "tags", multiple=True, metavar="TAG", help="A required tag. May be repeated."
)
not_option = click.option(
    "--not",
    "excluded_tags",
    multiple=True,
    metavar="TAG",
    help="A tag to exclude. May be repeated.",
)
bpm_option = click.option(
    "--bpm", default="", metavar="LOW:HIGH", help="A range of tempo. Either bound may be omitted."
)
key_option = click.option(
    "--key",
    "keys",
    multiple=True,
    metavar="KEY",
    help="Such as 'F# minor' or 11A. May be repeated.",
)
like_option = click.option(
    "--like", default="", metavar="FILE", help="Songs that sound like this file."
)
like_id_option = click.option(
    "--like-id", default="", metavar="ID", help="Songs that sound like this song."
)
strict_option = click.option(
    "--strict", is_flag=True, help="Omit the songs that only nearly match."
)
query_options = combine_options(
    query_argument, tag_option, not_option, bpm_option, key_option, like_option, like_id_option
)


@click.command()
@query_options
@click.option(
    "--limit",
    type=click.IntRange(min=0),
    default=20,
    show_default=True,
    metavar="N",
    help="The most songs to list. 0 lists all.",
)
@click.option(
    "--order",
    default="relevance",
    show_default=True,
    metavar="FIELD",
    help="relevance, artist, title, tempo, key or duration. --order=-tempo reverses one.",
)
@strict_option
@json_option
def search_songs(
    words: tuple[str, ...],
    tags: tuple[str, ...],
    excluded_tags: tuple[str, ...],
    bpm: str,
    keys: tuple[str, ...],
    like: str,
    like_id: str,
    limit: int,
    order: str,
    strict: bool,
    as_json: bool,
) -> None:
    """Find songs by tags, tempo, key, names or sound."""
    with timbrel.Client() as client:
        like_id = resolve_song_id(client, like_id)
        options = _build_options(tags, excluded_tags, bpm, keys, like, like_id)
        response = client.search_songs(
            " ".join(words),
            limit=limit or None,
            order=order,
            strict=strict,
            top_n=0 if as_json else 1,
            **options,
        )
    _print_parsed_query(response.parsed_query)
    if not response.hits:
        print_diagnostic("No song matches.")
        return
    _print_songs(response.hits, as_json)
    print_diagnostic(f"{len(response.hits):,} of {format_count(response.total_count, 'song')}.")


@click.command()
@query_options
@click.option(
    "--limit",
    type=click.IntRange(1, MAX_HITS),
    default=25,
    show_default=True,
    metavar="N",
    help="The number of songs.",
)
@click.option(
    "--output",
    "-o",
    default="-",
    show_default=True,
    metavar="FILE.m3u8",
    help="The file, or - for stdout.",
)
@click.option(
    "--absolute", is_flag=True, help="Write absolute paths in a file too, as on standard output."
)
@strict_option
@force_option
@json_option
def write_playlist(
    words: tuple[str, ...],
    tags: tuple[str, ...],
    excluded_tags: tuple[str, ...],
    bpm: str,
    keys: tuple[str, ...],
    like: str,
    like_id: str,
    limit: int,
    output: str,
    absolute: bool,
    strict: bool,
    force: bool,
    as_json: bool,
) -> None:
    """Write an M3U8 playlist of a search's best matches.

    The songs are ordered for smooth transitions.
    """
    from timbrel.client.files import convert_id_to_path
    from timbrel.common.api import m3u

    with timbrel.Client() as client:
        like_id = resolve_song_id(client, like_id)
        options = _build_options(tags, excluded_tags, bpm, keys, like, like_id)
        playlist = client.build_playlist(
            " ".join(words), limit=limit, strict=strict, files_only=True, **options
        )
    _print_parsed_query(playlist.parsed_query)
    if as_json and output == "-" and playlist.songs:
        _print_songs(playlist.songs, as_json)
        return
    entries = [(song, convert_id_to_path(path)) for song, path in m3u.list_entries(playlist)]
    if hidden_count := len(playlist.songs) - len(entries):
        songs = format_count(hidden_count, "song")
        print_diagnostic(f"The paths of {songs} need the admin token. They are omitted.")
    directory = None if absolute or output == "-" else Path(output).resolve().parent
    matcher = build_signature_matcher(f"{m3u.HEADER}.*\n{m3u.SIGNATURE}\n")
    with open_output_file(output, OutputKind("a Timbrel playlist", matcher), force=force) as file:
        file.write(m3u.format_playlist(m3u.format_name(playlist), entries, directory).encode())
    print_diagnostic(f"Wrote {format_count(len(entries), 'song')}.")
    if as_json:
        _print_songs([song for song, _ in entries], as_json)


def _build_options(
    tags: Sequence[str],
    excluded_tags: Sequence[str],
    bpm: str,
    keys: Sequence[str],
    like: str,
    like_id: str,
) -> QueryOptions:
    return {
        "tags": tags,
        "excluded_tags": excluded_tags,
        "bpm": _parse_bpm_range(bpm) if bpm else None,
        "keys": keys,
        "like": like,
        "like_id": like_id,
    }


def _parse_bpm_range(text: str) -> Bounds:
    """A single number is the tempos that round to it."""
    try:
        match text.split(":"):
            case [low, high]:
                return float(low or 0), float(high or 0)
            case _:
                return float(text) - 0.5, float(text) + 0.5
    except ValueError:
        message = f"--bpm must be LOW:HIGH, such as 120:130, 120: or :90; got {text!r}."
        raise TimbrelError(Reason.BAD_REQUEST, message) from None


def _print_parsed_query(query: ParsedQuery) -> None:
    if query.conditions:
        print_diagnostic(f"Read as: {', '.join(query.conditions)}")
    if query.ignored_words:
        print_diagnostic(f"Ignored: {', '.join(query.ignored_words)}")


def _print_songs(songs: Iterable[SongHit], as_json: bool) -> None:
    from timbrel.common.api.json_format import convert_hit_to_dict

    print_listing(
        songs,
        {
            "score": lambda song: f"{song.score:.2f}{'?' * song.partial}",
            "bpm": lambda song: format_bpm(song.descriptors),
            "key": lambda song: format_key(song.descriptors),
            "artist": lambda song: song.artist,
            "title": lambda song: song.title,
            "tags": _format_tags,
            "id": lambda song: song.id,
        },
        as_json,
        convert_hit_to_dict,
    )


def _format_tags(song: SongHit) -> str:
    recommended = (tag for attribute in song.attributes for tag in attribute.tags)
    names = [tag.text for tag in song.tags]
    names += [tag.name for tag in recommended if tag.score >= MIN_LISTED_SCORE]
    return ", ".join(list(dict.fromkeys(names))[:MAX_LISTED_TAGS])
