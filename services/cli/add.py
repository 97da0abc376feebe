"""`timbrel add`."""

import sys
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import click

import timbrel
from timbrel.cli.jobs import print_failure, show_job_progress
from timbrel.cli.options import (
    audio_root_option,
    column_option,
    json_option,
    parse_column_options,
    sheet_option,
)
from timbrel.cli.output import format_count, print_diagnostic, print_json, print_result

if TYPE_CHECKING:
    from timbrel.client.ingest import AddReport

MAX_PRINTED_FAILURES = 10


@click.command()
@click.argument(
    "sources", nargs=-1, help="Directories, audio files, or manifests (tables of songs)."
)
@audio_root_option
@column_option
@sheet_option
@click.option(
    "--vectors",
    type=click.Path(path_type=Path),
    help="Your own features: a .npy file, a row for each song.",
)
@click.option(
    "--feature-id", default="", metavar="ID", help="A name for the method behind --vectors."
)
@click.option(
    "--prune", is_flag=True, help="Remove songs whose files are gone from the directories."
)
@click.option("--list-skipped", is_flag=True, help="List the skipped directories and audio files.")
@json_option
def add_songs(
    sources: tuple[str, ...],
    audio_root: Path | None,
    column: tuple[str, ...],
    sheet: str,
    vectors: Path | None,
    feature_id: str,
    prune: bool,
    list_skipped: bool,
    as_json: bool,
) -> None:
    """Add songs to the catalogue, or update them.

    It also computes the features that stored songs lack, even with no SOURCES.
    """
    columns = parse_column_options(column)
    with timbrel.Client() as client:
        with show_job_progress(client) as progress:
            report = client.add(
                *sources,
                vectors=vectors,
                feature_id=feature_id,
                prune=prune,
                sheet=sheet,
                columns=columns,
                audio_root=audio_root,
                progress=progress,
            )
        print_add_failures(client, report)
    _print_diagnostics(report, prune=prune, list_skipped=list_skipped)
    if as_json:
        print_json(asdict(report))
    else:
        print_result(format_add_summary(report, prune=prune, list_skipped=list_skipped))
    sys.exit(report.failed > 0)


def format_add_summary(report: AddReport, *, prune: bool, list_skipped: bool) -> str:
    outcomes = "added", "updated", "unchanged", "failed"
    counts = [f"{getattr(report, name):,} {name}" for name in outcomes]
    summary = ", ".join(counts + [f"{len(report.pruned):,} removed"] * prune) + "."
    if report.backfilled:
        summary += f" Computed new features for {format_count(report.backfilled, 'stored song')}."
    if report.skipped_directories or report.skipped_files:
        directories = format_count(len(report.skipped_directories), "directory", "directories")
        files = format_count(len(report.skipped_files), "audio file")
        hint = "" if list_skipped else "; --list-skipped lists them"
        summary += f" Skipped {directories} and {files}{hint}."
    return summary


def print_add_failures(client: timbrel.Client, report: AddReport) -> None:
    for failure in islice(client.failures(report.job_id), MAX_PRINTED_FAILURES):
        print_failure(failure, print_diagnostic)
    for warning in report.warnings:
        print_diagnostic(warning)
    if report.failed > MAX_PRINTED_FAILURES:
        command = f"timbrel jobs failures {report.job_id}"
        print_diagnostic(f"`{command}` lists all {report.failed:,} failures.")


def _print_diagnostics(report: AddReport, *, prune: bool, list_skipped: bool) -> None:
    if report.columns:
        columns = (
            field if heading == field else f"{heading} as {field}"
            for heading, field in report.columns.items()
        )
        print_diagnostic(f"Read columns: {', '.join(columns)}.")
    if report.ignored_columns:
        names = ", ".join(report.ignored_columns)
        print_diagnostic(f"Ignored columns: {names}. --column HEADING=FIELD reads one.")
    if report.missing:
        remedy = "their drive may be absent" if prune else "--prune removes them"
        print_diagnostic(
            f"Kept {format_count(len(report.missing), 'song')} with no file; {remedy}."
        )
    for path in report.skipped_directories + report.skipped_files if list_skipped else ():
        print_diagnostic(f"Skipped {path}")
