"""`timbrel recommend` and `timbrel similar`."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import click

import timbrel
from timbrel.cli.descriptors import format_descriptors, format_timestamp
from timbrel.cli.options import (
    attributes_option,
    json_option,
    known_option,
    min_score_option,
    split_attributes,
    split_tag_options,
    top_option,
)
from timbrel.cli.output import (
    format_score_bar,
    format_song_name,
    print_diagnostic,
    print_json,
    print_result,
    print_table,
    show_terminal_progress,
)
from timbrel.cli.song_ids import resolve_song_id
from timbrel.common.core import limits
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.progress import ignore_progress

if TYPE_CHECKING:
    from timbrel.client.client import RecommendOptions

Result = dict[str, Any]

paths_argument = click.argument(
    "files", nargs=-1, metavar="[PATH]...", help="Audio files, or directories of them."
)
id_option = click.option(
    "--id",
    "ids",
    multiple=True,
    metavar="ID",
    help="A catalogued song, by id or path. May be repeated.",
)


@click.command()
@paths_argument
@id_option
@top_option
@attributes_option
@min_score_option
@known_option
@click.option(
    "--neighbours",
    type=click.IntRange(1, limits.MAX_NEIGHBOURS),
    default=15,
    show_default=True,
    metavar="N",
    help="Similar songs to consult.",
)
@click.option(
    "--segments",
    type=float,
    default=0,
    metavar="SECONDS",
    help="Answer for each segment of this length.",
)
@click.option(
    "--similar",
    type=click.IntRange(0, limits.MAX_NEIGHBOURS),
    default=0,
    metavar="N",
    help="Also list N similar songs.",
)
@click.option("--groups", is_flag=True, help="Also list the groups of the most similar songs.")
@click.option(
    "--all", "include_all", is_flag=True, help="List every tag that has a score, unfiltered."
)
@json_option
def recommend_tags(
    files: tuple[str, ...],
    ids: tuple[str, ...],
    top: int,
    attributes: str,
    min_score: float,
    known: tuple[str, ...],
    neighbours: int,
    segments: float,
    similar: int,
    groups: bool,
    include_all: bool,
    as_json: bool,
) -> None:
    """Recommend tags for audio files or catalogued songs.

    Without --attributes, it also gives the tempo and key.
    """

    options: RecommendOptions = {
        "top_n": top,
        "attributes": split_attributes(attributes),
        "min_score": min_score,
        "known_tags": split_tag_options(known),
        "neighbours": neighbours,
        "segment_seconds": segments,
        "similar": similar,
        "groups": groups,
        "all": include_all,
        "descriptors": not split_attributes(attributes),
    }
    _print_results(
        _iterate_results(files, ids, options),
        print_json if as_json else print_recommendation,
        as_json,
    )


@click.command()
@paths_argument
@id_option
@click.option(
    "--top",
    type=click.IntRange(1, limits.MAX_NEIGHBOURS),
    default=10,
    show_default=True,
    metavar="N",
    help="How many.",
)
@json_option
def list_similar_songs(
    files: tuple[str, ...], ids: tuple[str, ...], top: int, as_json: bool
) -> None:
    """List the catalogue's most similar songs."""

    def print_item(result: Result) -> None:
        songs = result.get("similar", [])
        if as_json:
            print_json({"source": result["source"], "model": result["model"], "similar": songs})
        else:
            print_result(result["source"])
            _print_similar_songs(songs)

    _print_results(_iterate_results(files, ids, {"similar": top}), print_item, as_json)


def print_recommendation(result: Result) -> None:
    print_result(f"{result['source']}  (model: {result['model']})")
    if descriptors := result.get("descriptors"):
        print_result(format_descriptors(descriptors))
    names = {
        song["id"]: format_song_name(song["artist"], song["title"]) or song["id"]
        for song in result["evidence"]
    }
    for segment in result.get("segments", [result]):
        if "start" in segment:
            silence = "" if segment["attributes"] else ": silence"
            start, end = map(format_timestamp, (segment["start"], segment["end"]))
            print_result(f"{start} to {end}{silence}")
        rows = [
            (
                "" if rank else attribute["name"],
                tag["name"],
                format_score_bar(tag["score"]),
                "; ".join(names[song] for song in tag["evidence"][:2]) or f"({tag['source']})",
            )
            for attribute in segment["attributes"]
            for rank, tag in enumerate(attribute["tags"])
        ]
        if rows:
            print_table(("attribute", "tag", "score", "evidence"), rows)
        elif segment["attributes"]:
            print_result("No tags.")
        print()
    if songs := result.get("similar"):
        _print_similar_songs(songs)
        print()
    if groups := result.get("groups"):
        print_table(
            ("group", "weight", "name"),
            [(group["id"], format_score_bar(group["weight"]), group["name"]) for group in groups],
        )
        print()


def _print_similar_songs(songs: list[Result]) -> None:
    rows = [
        (format_score_bar(song["similarity"]), song["artist"], song["title"], song["id"])
        for song in songs
    ]
    print_table(("similarity", "artist", "title", "id"), rows)


def _iterate_results(
    paths: Sequence[str], ids: Sequence[str], options: RecommendOptions
) -> Iterator[Result]:
    """Yield a recommendation or an error for each file and then each id, in order."""
    from timbrel.client.files import convert_path_to_id
    from timbrel.common.api.json_format import convert_error_to_dict, convert_recommendation_to_dict

    if not paths and not ids:
        raise click.UsageError("Give an audio file, a directory, or --id.")
    files = [item for path in paths for item in _list_files(path)]
    sources = [*files, *((song_id, None) for song_id in ids)]
    # One song is quick, and the bar's imports would delay it.
    display = show_terminal_progress() if len(sources) > 1 else nullcontext(ignore_progress)
    with timbrel.Client() as client, display as progress:
        song_ids = [resolve_song_id(client, name) for name in ids]
        readable_files = (path for path, error in files if not error)
        results = client.iterate_recommendations(readable_files, ids=song_ids, **options)
        batch_error = None
        for index, (source, error) in enumerate(sources):
            progress("recommend", index, len(sources))
            try:
                result = error or batch_error or next(results)
            except TimbrelError as raised_error:
                result = batch_error = raised_error
            yield {"source": convert_path_to_id(source)} | (
                convert_error_to_dict(result)
                if isinstance(result, TimbrelError)
                else convert_recommendation_to_dict(result)
            )


def _list_files(path: str) -> list[tuple[str, TimbrelError | None]]:
    """Return `path`, or the files below it that `add` would read, each with any error."""
    from timbrel.client.scan import DirectoryWalker

    if not os.path.isdir(path):
        return [(path, None)]
    files: list[tuple[str, TimbrelError | None]] = []
    for name, status in sorted(DirectoryWalker().iterate_files(path), key=itemgetter(0)):
        error = None
        if isinstance(status, OSError):
            message = f"The path cannot be read: {status.strerror}."
            error = TimbrelError(Reason.AUDIO_UNREADABLE, message)
        files.append((name, error))
    error = TimbrelError(Reason.AUDIO_UNREADABLE, "The directory has no audio files.")
    return files or [(path, error)]


def _print_results(
    results: Iterator[Result], print_item: Callable[[Result], None], as_json: bool
) -> None:
    has_failed, printed_warnings = False, set()
    for result in results:
        for warning in result.get("warnings", ()):
            if warning not in printed_warnings:
                printed_warnings.add(warning)
                print_diagnostic(warning)
        if error := result.get("error"):
            has_failed = True
            if as_json:
                print_json(result)
            else:
                print_diagnostic(f"{result['source']}: {error['message']} [{error['reason']}]")
        else:
            print_item(result)
    sys.exit(has_failed)
