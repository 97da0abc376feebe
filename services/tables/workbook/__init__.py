"""The conversion of workbooks to text rows, and its limits."""

ZIP_SIGNATURE = b"PK\x03\x04"  # .xlsx and .ods
OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"  # .xls, and any encrypted Excel workbook

MAX_EXPANDED_BYTES = 512 << 20
MAX_MEMORY_BYTES = 900 << 20
MAX_SHEET_CELLS = 20_000_000  # In the bounding box of the non-empty cells.
TIMEOUT_SECONDS = 300

SIZE_REMEDY = "save the sheet as CSV UTF-8, or delete any stray cell far from the table"
OUT_OF_MEMORY = f"a workbook may use {MAX_MEMORY_BYTES >> 20} MiB of memory; {SIZE_REMEDY}"
