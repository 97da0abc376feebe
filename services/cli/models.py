"""`timbrel train`, `timbrel evaluate` and `timbrel models`."""

from contextlib import nullcontext
from datetime import datetime

import click

import timbrel
from timbrel.cli.jobs import show_job_progress
from timbrel.cli.options import build_listing_group, force_option, json_option
from timbrel.cli.output import (
    format_count,
    print_diagnostic,
    print_json,
    print_listing,
    print_result,
    print_table,
)
from timbrel.cli.output_file import OutputKind, build_signature_matcher, open_output_file
from timbrel.common.core.options import IndexType, Preset

group = build_listing_group("List, switch and prune models.")

REPORT_PAGE = OutputKind(
    "an earlier evaluation page",
    build_signature_matcher(r"(?s)<!doctype html>\n.*?<title>Timbrel evaluation</title>"),
)

preset_option = click.option(
    "--preset",
    type=click.Choice(Preset, case_sensitive=False),
    default=Preset.BEST.value,
    show_default=True,
    help="The most accurate method, or the paper's.",
)
feature_id_option = click.option(
    "--feature-id",
    default="",
    metavar="ID",
    help="Use your vectors with this id. Default: what most songs have.",
)


@click.command()
@preset_option
@feature_id_option
@click.option(
    "--index",
    type=click.Choice(IndexType, case_sensitive=False),
    default=IndexType.AUTO.value,
    show_default=True,
    help="How to find neighbours. `auto` is exact up to 20,000 songs.",
)
@json_option
def train_model(preset: Preset, feature_id: str, index: IndexType, as_json: bool) -> None:
    """Train a model on the catalogue's tags, and make it current."""
    with timbrel.Client() as client, show_job_progress(client) as progress:
        model = client.train(preset, feature_id=feature_id, index=index, progress=progress)
    _report_missing_features(model["settings"].get("missing_features", {}))
    if not model["tags"]:
        print_diagnostic(
            "No song has a tag of any attribute, so this model only finds similar songs "
            "and passes on the pretrained tags."
        )
    if as_json:
        print_json(model)
    else:
        sizes = f"{format_count(model['songs'], 'song')}, {format_count(model['tags'], 'tag')}"
        print_result(f"Model {model['version']} is current: preset {preset}, {sizes}.")


@click.command()
@preset_option
@feature_id_option
@click.option("--html", default="", metavar="FILE", help="Also write a page with plots.")
@force_option
@json_option
def evaluate_preset(preset: Preset, feature_id: str, html: str, force: bool, as_json: bool) -> None:
    """Measure the recommendations on artists held out of training."""
    from timbrel.evaluation.tables import build_report_tables, format_summary

    # Opened first, so that a refusal does not follow a long evaluation.
    with open_output_file(html, REPORT_PAGE, force=force) if html else nullcontext() as file:
        with timbrel.Client() as client, show_job_progress(client) as progress:
            report = client.evaluate(preset, feature_id=feature_id, progress=progress)
        _report_missing_features(report.get("missing_features", {}))
        if as_json:
            print_json(report)
        else:
            print_result(format_summary(report))
            for table in build_report_tables(report):
                print()
                print_result(table.title)
                print_table(table.headings, table.rows)
        if file:
            from timbrel.evaluation.page import render_report_page

            file.write(render_report_page(report).encode())


def _report_missing_features(song_counts: dict[str, int]) -> None:
    if song_counts:
        print_diagnostic(
            f"Trained without {', '.join(song_counts)}: missing for "
            f"{format_count(max(song_counts.values()), 'song')}. Run `timbrel add` on them again."
        )


@group.command("list")
@json_option
def list_models(as_json: bool) -> None:
    """List the models, newest first. The default."""
    from timbrel.common.api.json_format import convert_message_to_dict

    with timbrel.Client() as client:
        models = client.models()
    print_listing(
        models,
        {
            "": lambda model: "*" * model.current,
            "version": lambda model: model.version,
            "preset": lambda model: model.preset,
            "songs": lambda model: model.songs,
            "tags": lambda model: model.tags,
            "trained": lambda model: f"{datetime.fromtimestamp(model.created):%Y-%m-%d %H:%M}",
        },
        as_json,
        convert_message_to_dict,
    )


@group.command("switch")
@click.argument("version")
def switch_model(version: str) -> None:
    """Make a model current."""
    with timbrel.Client() as client:
        print_result(f"Model {client.switch_model(version).version} is current.")


@group.command("prune")
@click.option(
    "--keep",
    type=click.IntRange(min=0),
    default=2,
    show_default=True,
    metavar="N",
    help="How many of the newest to keep.",
)
def prune_models(keep: int) -> None:
    """Delete old models, and uploads that no song uses. The current model always stays."""
    with timbrel.Client() as client:
        print_result(f"Deleted {format_count(len(client.prune_models(keep=keep)), 'model')}.")
