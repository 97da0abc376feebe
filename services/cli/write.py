"""`timbrel write`."""

import sys
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

import timbrel
from timbrel.cli.options import json_option
from timbrel.cli.output import (
    format_count,
    print_diagnostic,
    print_json,
    print_result,
    show_terminal_progress,
)

if TYPE_CHECKING:
    from timbrel.audio.writing.editing import FieldChange
    from timbrel.client.write_back.report import FileResult, WriteReport


@click.command()
@click.argument("paths", nargs=-1, help="Files or directories. Default: every song's file.")
@click.option("--query", metavar="TEXT", help="Only songs that match every part of this search.")
@click.option(
    "--attributes", metavar="A,B", help="Only these attributes, which may include bpm and key."
)
@click.option(
    "--min-score",
    type=float,
    metavar="S",
    help="Also write undecided suggestions with this score or more.",
)
@click.option("--join", is_flag=True, help="Write one value, joined by '; ', instead of several.")
@click.option("--apply", is_flag=True, help="Change the files.")
@click.option("--undo", is_flag=True, help="Restore the files of the latest write.")
@json_option
def write_tags(
    paths: tuple[str, ...],
    query: str | None,
    attributes: str | None,
    min_score: float | None,
    join: bool,
    apply: bool,
    undo: bool,
    as_json: bool,
) -> None:
    """Write the catalogue's tags to the songs' files.

    Without --apply it only prints a preview.
    """
    names = [] if attributes is None else [name.strip() for name in attributes.split(",")]
    with timbrel.Client() as client, show_terminal_progress() as progress:
        report = client.write_tags(
            *paths,
            query=query,
            attributes=names,
            min_score=min_score,
            join=join,
            apply=apply,
            undo=undo,
            progress=progress,
            on_result=(lambda result: print_json(asdict(result)))
            if as_json
            else _print_file_result,
        )
    summary, skipped_count = _format_summary(report, apply=apply, undo=undo)
    (print_diagnostic if as_json else print_result)(summary)
    sys.exit(skipped_count > 0 and (apply or undo))


def _print_file_result(result: FileResult) -> None:
    if result.reason:
        print_diagnostic(f"Skipped {result.path}: {result.message} [{result.reason}]")
        return
    print_result(result.path)
    width = max(map(len, result.changes), default=0)
    for name, change in result.changes.items():
        print_result(f"  {name:<{width}}  {_format_change(name, change)}")


def _format_change(name: str, change: FieldChange) -> str:
    mark = "estimated" if name in ("bpm", "key") else "suggested"
    parts = [f"- {value}" for value in change.removed]
    parts += [f"+ {value}" for value in change.added]
    parts += [f"+ {value} ({mark})" for value in change.suggested]
    parts += [f"= {value} (confirmed)" for value in change.confirmed]
    return "  ".join(parts + ["(joined)"] * change.is_joined)


def _format_summary(report: WriteReport, *, apply: bool, undo: bool) -> tuple[str, int]:
    """Return the summary, and the number of skipped files."""
    skipped_count = sum(bool(result.reason) for result in report.files)
    changed_count = len(report.files) - skipped_count
    if undo:
        verb, hint = "restored", ""
    elif apply:
        verb, hint = "written", " `timbrel write --undo` restores the files."
    else:
        verb, hint = "would change", " Nothing was written: add --apply."
    summary = (
        f"{format_count(changed_count, 'file')} {verb}, {report.unchanged:,} unchanged, "
        f"{skipped_count:,} skipped."
    )
    return summary + hint * bool(changed_count), skipped_count
