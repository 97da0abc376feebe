"""A report's tables, shared by the terminal output and the HTML page."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

RANKING_COLUMNS = {"AP": "ap", "constant AP": "constant_ap", "ROC-AUC": "auc"}
LIST_COLUMNS = {
    "method": "method",
    "precision": "precision",
    "recall": "recall",
    "F1": "f1",
    "MAP": "map",
    "diversity": "diversity",
    "all-tags F1": "all_tags_f1",
    "tags used": "tags_used",
    "attributes right": "attributes_right",
}


@dataclass(frozen=True)
class Table:
    title: str
    headings: list[str]
    rows: list[list[str]]


def format_summary(report: dict[str, Any]) -> str:
    return (
        f"Preset {report['preset']}, on {report['songs']:,} songs held out by artist in "
        f"{report['folds']} fold{'s' * (report['folds'] > 1)}. "
        "The constant list gives every song the commonest tags."
    )


def build_report_tables(report: dict[str, Any]) -> list[Table]:
    k, n = report["table"]["k"], report["table"]["n"]
    top_1_columns = {"first tag right": "first_right", "constant first": "constant_first_right"}
    return [
        _build_table(
            "By attribute",
            {"attribute": "name", "tags": "tags"} | RANKING_COLUMNS | top_1_columns,
            [*report["attributes"], {"name": "all"} | report["overall"]],
        ),
        _build_table(
            "Of the tags with about this score, the share that is right",
            {"score": "score", "right": "right", "tags": "tags"},
            report["calibration"],
        ),
        _build_table(
            f"The paper's measures, K = {k}, N = {n}. They ignore tags that are never recommended; "
            "all-tags F1 does not",
            LIST_COLUMNS,
            (entry for entry in report["lists"] if (entry["k"], entry["n"]) == (k, n)),
        ),
        _build_table(
            "By tag",
            {"attribute": "attribute", "tag": "name", "songs": "songs"} | RANKING_COLUMNS,
            report["tags"],
        ),
    ]


def _build_table(title: str, columns: dict[str, str], entries: Iterable[dict[str, Any]]) -> Table:
    rows = [[_format_cell(entry.get(key)) for key in columns.values()] for entry in entries]
    return Table(title, list(columns), rows)


def _format_cell(value: object) -> str:
    return f"{value:.3f}" if isinstance(value, float) else "-" if value is None else str(value)
