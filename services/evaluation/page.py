"""Render a report as one HTML file with embedded plots."""

import base64
import io
from collections.abc import Iterator
from typing import Any

from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from timbrel.evaluation.tables import build_report_tables, format_summary

type Curves = dict[str, list[tuple[float, float]]]


def render_report_page(report: dict[str, Any]) -> str:
    templates = Environment(loader=PackageLoader("timbrel.evaluation", "."), autoescape=True)
    return templates.get_template("page.html").render(
        summary=format_summary(report),
        tables=build_report_tables(report),
        plots=dict(_render_plots(report)),
    )


def _render_plots(report: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield each plot's title and image."""
    points = [(entry["score"], entry["right"]) for entry in report["calibration"]]
    curves: Curves = {report["preset"]: points, "ideal": [(0, 0), (1, 1)]}
    yield "Calibration", _render_plot("score", "share right", curves)

    points = [(entry["coverage"], entry["precision"]) for entry in report["precision_and_coverage"]]
    image = _render_plot("share of songs with a tag", "precision", {report["preset"]: points})
    yield "Precision against coverage", image

    for x_key, fixed_key, measures in (
        ("k", "n", ("all_tags_f1", "map")),
        ("n", "k", ("map", "diversity")),
    ):
        for measure in measures:
            curves = {}
            for entry in report["lists"]:
                if entry[fixed_key] == report["table"][fixed_key]:
                    curves.setdefault(entry["method"], []).append((entry[x_key], entry[measure]))
            label = {"all_tags_f1": "All-tags F1", "map": "MAP", "diversity": "Diversity"}[measure]
            yield f"{label} against {x_key.upper()}", _render_plot(x_key.upper(), label, curves)


def _render_plot(x_label: str, y_label: str, curves: Curves) -> str:
    """Return an SVG image in base64."""
    figure = Figure(figsize=(4.6, 3.3), layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
    for name, points in curves.items():
        style = ":k" if name == "ideal" else "o-"
        axes.plot([x for x, _ in points], [y for _, y in points], style, label=name, markersize=4)
    axes.set_ylim(bottom=0)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, fontsize="small", ncols=2)
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Creator": None, "Date": None})
    return base64.b64encode(image.getvalue()).decode()
