"""The format of a table that a command writes."""

from enum import StrEnum
from pathlib import Path

import click


class TableFormat(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"
    XLSX = "xlsx"


def infer_table_format(file_name: str) -> TableFormat:
    """Return the format that the name's suffix implies, by default CSV."""
    suffix = Path(file_name).suffix.lower()
    if suffix in (".xls", ".xlsm", ".ods"):
        raise click.UsageError(f"Timbrel writes workbooks as .xlsx, not {suffix}.")
    if suffix in (".jsonl", ".ndjson", ".json"):
        return TableFormat.JSONL
    return TableFormat.XLSX if suffix == ".xlsx" else TableFormat.CSV
