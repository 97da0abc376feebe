"""Delimited text, JSON Lines and workbooks, read as tables of text."""

from timbrel.tables.lists import split_values
from timbrel.tables.source import make_table_error
from timbrel.tables.table import Row, Table, read_table

__all__ = ["Row", "Table", "make_table_error", "read_table", "split_values"]
