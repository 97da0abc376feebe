"""Write a review table to a file, without ever replacing a person's decisions."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import click

from timbrel.cli.output_file import OutputKind, open_output_file, validate_no_decisions
from timbrel.cli.table_format import TableFormat, infer_table_format

if TYPE_CHECKING:
    from timbrel.tables.writer import Cell


def write_review_table(
    file: str, extra_headings: Sequence[str], rows: Iterable[Sequence[Cell]], *, force: bool
) -> int:
    """Write `rows` to `file`, or as CSV to standard output for "-". Return their number.

    A row is (id, attribute, tag, *cells of `extra_headings`). The columns `decision` and `check`
    are added.
    """
    from timbrel.cli.output import escape_control_characters
    from timbrel.tables import review
    from timbrel.tables.writer import open_table_writer

    if (table_format := infer_table_format(file)) == TableFormat.JSONL:
        raise click.UsageError("A review table is CSV or .xlsx. Use --json for JSON lines.")
    headings, row_count = ["id", "attribute", "tag", "decision", *extra_headings, "check"], 0
    kind = OutputKind("an unedited review table", lambda path: review.has_headings(path, headings))
    validate_no_decisions(file)
    with open_output_file(file, kind, force=force) as output:
        is_terminal = output.isatty()
        with open_table_writer(
            output,
            headings,
            is_workbook=table_format == TableFormat.XLSX,
            has_byte_order_mark=file != "-",
            choices={"decision": review.DECISIONS},
        ) as write_row:
            for row in rows:
                cells = [*row[:3], "", *row[3:], review.format_check(str(row[0]), str(row[2]))]
                write_row(list(map(escape_control_characters, cells)) if is_terminal else cells)
                row_count += 1
        validate_no_decisions(file)  # The sheet may have been saved during a long export.
    return row_count
