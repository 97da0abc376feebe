"""`timbrel export`."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING

import click

import timbrel
from timbrel.cli.export_files import EXPORT, MERGED_TABLE
from timbrel.cli.options import (
    attributes_option,
    audio_root_option,
    column_option,
    force_option,
    min_score_option,
    parse_column_options,
    sheet_option,
    split_attributes,
    top_option,
)
from timbrel.cli.output import format_count, print_diagnostic, show_progress
from timbrel.cli.output_file import open_output_file
from timbrel.cli.table_format import TableFormat, infer_table_format
from timbrel.common.core.errors import Reason, TimbrelError

if TYPE_CHECKING:
    from timbrel.cli.export_writer import ExportWriter
    from timbrel.tables.manifest import Manifest


class Layout(StrEnum):
    LONG = "long"
    WIDE = "wide"


@click.command()
@click.argument("file", default="-", help="Where to write. Default: standard output.")
@click.option(
    "--format",
    "table_format",
    type=click.Choice(TableFormat, case_sensitive=False),
    help="Default: by the file's name, else csv.",
)
@click.option(
    "--layout",
    type=click.Choice(Layout, case_sensitive=False),
    help="A row for each tag (the default), or for each song.",
)
@click.option(
    "--merge",
    type=click.Path(path_type=Path),
    metavar="TABLE",
    help="Copy this table, with suggestions in new columns.",
)
@top_option
@attributes_option
@min_score_option
@sheet_option
@column_option
@audio_root_option
@click.option("--json", "as_json", is_flag=True, help="The same as --format jsonl.")
@force_option
def export_recommendations(
    file: str,
    table_format: TableFormat | None,
    layout: Layout | None,
    merge: Path | None,
    top: int,
    attributes: str,
    min_score: float,
    sheet: str,
    column: tuple[str, ...],
    audio_root: Path | None,
    as_json: bool,
    force: bool,
) -> None:
    """Write every song's recommended tags as a table."""
    from timbrel.cli.export_writer import ExportWriter
    from timbrel.client.export import Exporter
    from timbrel.v1.export_pb2 import ExportRecommendationsRequest

    table_format = TableFormat.JSONL if as_json else table_format or infer_table_format(file)
    if table_format == TableFormat.JSONL and (merge or layout):
        raise click.UsageError("--merge and --layout write CSV or .xlsx, not JSON lines.")
    if merge and layout == Layout.LONG:
        raise click.UsageError("--merge keeps the table's rows, so its layout cannot be long.")
    if not merge and (sheet or column or audio_root):
        raise click.UsageError("--sheet, --column and --audio-root need --merge TABLE.")
    options = ExportRecommendationsRequest(
        top_n=top, attributes=split_attributes(attributes), min_score=min_score
    )
    with (
        open_output_file(file, MERGED_TABLE if merge else EXPORT, force=force) as output,
        timbrel.Client() as client,
        show_progress() as progress,
    ):
        total = sum(model.songs for model in client.models() if model.current)
        export = ExportWriter(
            client,
            Exporter(client.services, options),
            output,
            progress,
            is_workbook=table_format == TableFormat.XLSX,
            has_byte_order_mark=file != "-",
            total=0 if merge else total,
        )
        if merge:
            export.write_merged_table(_open_manifest(client, merge, sheet, column, audio_root))
        elif table_format == TableFormat.JSONL:
            export.write_json_lines()
        elif layout == Layout.WIDE:
            export.write_wide_table()
        else:
            export.write_long_table()
        _validate_counts(export, merge, has_model=bool(total))
    if count := export.failed_count:
        missing = "the model's features" if total else "audio"
        if merge:
            rows = f"{count:,} of {format_count(export.song_count, 'row')}"
            print_diagnostic(f"{rows} name no song that can be scored, and have no suggestions.")
        else:
            verb = "No suggestions for" if layout == Layout.WIDE else "Left out"
            print_diagnostic(f"{verb} {format_count(count, 'song')} without {missing}.")


def _open_manifest(
    client: timbrel.Client,
    path: Path,
    sheet: str,
    columns: Sequence[str],
    audio_root: Path | None,
) -> Manifest:
    from timbrel.tables.manifest import Manifest
    from timbrel.v1.catalog_pb2 import GetVocabularyRequest
    from timbrel.vocabulary.vocabulary import Vocabulary

    stored = client.services.catalog.get_vocabulary(GetVocabularyRequest())
    return Manifest(
        path,
        Vocabulary.from_json(stored.json).attributes,
        sheet=sheet,
        column_map=parse_column_options(columns),
        audio_root=audio_root,
    )


def _validate_counts(export: ExportWriter, merge: Path | None, *, has_model: bool) -> None:
    if export.failed_count < export.song_count:
        return
    if merge:
        raise TimbrelError(
            Reason.SONG_NOT_FOUND,
            f"No row of {merge} names a song that can be scored. Run `timbrel add` on it, or give "
            "the --column and --audio-root that it was added with.",
        )
    if not has_model:
        message = "No song has audio, and there is no model. Run `timbrel add` or `timbrel train`."
        raise TimbrelError(Reason.NO_MODEL, message)
