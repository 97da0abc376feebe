"""Recognise a workbook by its header, as a text file is by its first line."""

import zipfile
from pathlib import Path

from timbrel.common.core.errors import TimbrelError
from timbrel.tables.columns import build_manifest_columns
from timbrel.tables.table import read_table


def read_single_sheet_header(path: Path) -> list[str]:
    """Return the first row of an .xlsx file that has one sheet. For any other file, return []."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
        if sum(name.startswith("xl/worksheets/sheet") for name in names) != 1:
            return []
        return next(read_table(path, columns=build_manifest_columns(())).read_grid().read_rows())[1]
    except zipfile.BadZipFile, TimbrelError:
        return []
