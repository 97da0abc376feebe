"""`timbrel review`."""

import sys
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import timbrel
from timbrel.cli.options import (
    attributes_option,
    combine_options,
    force_option,
    json_option,
    min_score_option,
    sheet_option,
    split_attributes,
)
from timbrel.cli.output import (
    format_count,
    format_song_name,
    print_diagnostic,
    print_json,
    print_listing,
    print_result,
    show_terminal_progress,
)
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.options import ReviewOrder
from timbrel.common.core.progress import ProgressCallback

if TYPE_CHECKING:
    from collections.abc import Iterator

    from timbrel.client.review import QueueFilters
    from timbrel.v1.review_pb2 import ReviewItem, ReviewSummary

EXPORT_HEADINGS = ("score", "artist", "title", "source", "evidence")
MAX_PAGE_SIZE = 1000

tag_option = click.option(
    "--tag", "tags", multiple=True, metavar="TAG", help="Only this tag. May be repeated."
)
max_score_option = click.option(
    "--max-score",
    type=click.FloatRange(0, 1),
    default=1,
    show_default=True,
    metavar="SCORE",
    help="Leave out tags that score more.",
)
order_option = click.option(
    "--order",
    type=click.Choice(ReviewOrder, case_sensitive=False),
    default=ReviewOrder.CONFIDENCE.value,
    show_default=True,
    help="Highest score first; song by song; or what would teach the model most.",
)
limit_option = click.option(
    "--limit", type=click.IntRange(min=1), metavar="N", help="At most this many. Default: all."
)
filter_options = combine_options(
    attributes_option, tag_option, min_score_option, max_score_option, order_option
)


@click.group(invoke_without_command=True)
@filter_options
@click.option(
    "--accept-above",
    type=click.FloatRange(0, 1),
    metavar="SCORE",
    help="Accept all that score this or more.",
)
@click.option("--yes", is_flag=True, help="With --accept-above: do not ask.")
@json_option
@click.pass_context
def review_queue(
    context: click.Context,
    attributes: str,
    tags: tuple[str, ...],
    min_score: float,
    max_score: float,
    order: ReviewOrder,
    accept_above: float | None,
    yes: bool,
    as_json: bool,
) -> None:
    """Accept or reject suggested tags.

    Without a command it asks about each one, and with --accept-above it accepts in bulk.
    `export` and `import` let you decide in a spreadsheet.
    """
    filters = _build_filters(attributes, tags, min_score, max_score, order)
    if name := context.invoked_subcommand:
        has_options = filters != _build_filters("", (), 0, 1, ReviewOrder.CONFIDENCE)
        if has_options or accept_above is not None or yes or as_json:
            raise click.UsageError(f"Put the options after `{name}`.")
    elif accept_above is not None:
        filters["min_score"] = max(min_score, accept_above)
        if not filters["min_score"]:
            raise click.UsageError("--accept-above must be above 0.")
        _accept_in_bulk(filters, is_confirmed=yes, as_json=as_json)
    elif yes:
        raise click.UsageError("--yes needs --accept-above.")
    elif as_json:
        _print_queue(filters, limit=None, as_json=True)
    elif sys.stdin.isatty() and sys.stdout.isatty():
        from timbrel.cli.review_keyboard import review_from_keyboard

        with timbrel.Client() as client:
            review_from_keyboard(client, filters)
    else:
        raise TimbrelError(
            Reason.BAD_REQUEST,
            "Reviewing from the keyboard needs a terminal. Without one, use `timbrel review` with "
            "`list`, `export FILE`, `import FILE` or `--accept-above SCORE --yes`.",
        )


@review_queue.command("list")
@filter_options
@limit_option
@json_option
def list_queue(
    attributes: str,
    tags: tuple[str, ...],
    min_score: float,
    max_score: float,
    order: ReviewOrder,
    limit: int | None,
    as_json: bool,
) -> None:
    """List the undecided suggestions."""
    _print_queue(_build_filters(attributes, tags, min_score, max_score, order), limit, as_json)


@review_queue.command("export")
@click.argument("file", help="A .csv or .xlsx file, or - for standard output.")
@filter_options
@limit_option
@force_option
def export_queue(
    file: str,
    attributes: str,
    tags: tuple[str, ...],
    min_score: float,
    max_score: float,
    order: ReviewOrder,
    limit: int | None,
    force: bool,
) -> None:
    """Write the undecided suggestions as a table.

    Fill in its `decision` column, and then run `timbrel review import`.
    """
    from timbrel.cli.review_file import write_review_table
    from timbrel.cli.review_keyboard import describe_evidence

    filters = _build_filters(attributes, tags, min_score, max_score, order)
    with timbrel.Client() as client, show_terminal_progress() as progress:
        rows = (
            (
                *(item.song_id, item.attribute, item.tag, round(item.score, 4)),
                *(item.artist, item.title, item.source, describe_evidence(item)),
            )
            for item in _iterate_items(client, filters, limit, progress)
        )
        row_count = write_review_table(file, EXPORT_HEADINGS, rows, force=force)
    print_diagnostic(
        f"Wrote {format_count(row_count, 'suggestion')}. Put accept or reject in the `decision` "
        "column, then run `timbrel review import`."
    )


@review_queue.command("import")
@click.argument(
    "file", type=click.Path(path_type=Path), help="A table with id, attribute, tag and decision."
)
@sheet_option
@json_option
def import_decisions(file: Path, sheet: str, as_json: bool) -> None:
    """Record a table's decisions. Each bad row is reported, and the others are recorded."""
    from timbrel.common.api.json_format import convert_error_to_dict

    with timbrel.Client() as client, show_terminal_progress() as progress:
        report = client.import_review(file, sheet=sheet, progress=progress)
    for line, error in report.failures:
        print_diagnostic(f"{file}, line {line}: {error} [{error.reason}]")
    if as_json:
        failures = [
            {"line": line} | convert_error_to_dict(error) for line, error in report.failures
        ]
        print_json(vars(report) | {"failed": len(failures), "failures": failures})
    else:
        if report.restored:
            rows = format_count(report.restored, "row")
            print_diagnostic(f"Restored the id or tag in {rows}, which a spreadsheet had changed.")
        print_result(
            f"Recorded {format_count(report.changed, 'decision')}; {report.unchanged:,} unchanged, "
            f"{report.undecided:,} undecided, {len(report.failures):,} failed."
        )
    if report.failures:
        sys.exit(1)


@review_queue.command("undo")
@click.argument("batch", type=click.IntRange(0, 2**62), default=0, help="Default: the last.")
@json_option
def undo_batch(batch: int, as_json: bool) -> None:
    """Undo a batch of decisions.

    A batch is an import, a bulk acceptance, a retag or a keystroke.
    """
    from timbrel.common.api.json_format import convert_message_to_dict

    with timbrel.Client() as client:
        response = client.undo_review(batch)
    if as_json:
        print_json(convert_message_to_dict(response))
        return
    kept = f" Kept {response.unchanged:,} that changed since." if response.unchanged else ""
    print_result(
        f"Undid {format_count(response.changed, 'decision')} of batch {response.batch_id}.{kept}"
    )


def _print_queue(filters: QueueFilters, limit: int | None, as_json: bool) -> None:
    filters["omit_evidence"] = not as_json
    with timbrel.Client() as client, show_terminal_progress() as progress:
        print_listing(
            _iterate_items(client, filters, limit, progress),
            {
                "score": lambda item: f"{item.score:.2f}",
                "attribute": lambda item: item.attribute,
                "tag": lambda item: item.tag,
                "song": lambda item: format_song_name(item.artist, item.title),
                "id": lambda item: item.song_id,
            },
            as_json,
            _convert_item_to_dict,
        )


def _accept_in_bulk(filters: QueueFilters, *, is_confirmed: bool, as_json: bool) -> None:
    from timbrel.common.api.json_format import convert_message_to_dict

    report = print_diagnostic if as_json else print_result
    with timbrel.Client() as client:
        with show_terminal_progress() as progress:
            summary = client.summarise_review_queue(progress=progress, **filters)
        report(_describe_bulk_acceptance(summary, filters["min_score"]))
        if summary.count and not is_confirmed:
            if not sys.stdin.isatty():
                message = "Nothing was accepted. Without a terminal, confirm with --yes."
                raise TimbrelError(Reason.BAD_REQUEST, message)
            click.confirm("Accept them?", abort=True, err=True)
        with show_terminal_progress() as progress:
            progress("record decisions", 0, 0)
            response = client.accept_suggestions(summary.count, **filters)
    if as_json:
        precision = summary.expected_precision if summary.HasField("expected_precision") else None
        print_json(convert_message_to_dict(response) | {"expected_precision": precision})
    elif response.batch_id:
        report(
            f"Accepted {format_count(response.changed, 'tag')}. "
            f"`timbrel review undo {response.batch_id}` undoes that."
        )


def _describe_bulk_acceptance(summary: ReviewSummary, min_score: float) -> str:
    if not summary.count:
        return f"No undecided suggestion scores {min_score:g} or more."
    text = (
        f"This accepts {format_count(summary.count, 'tag')} on "
        f"{format_count(summary.song_count, 'song')}, with scores of {min_score:g} or more."
    )
    if not summary.HasField("expected_precision"):
        return f"{text} Expected precision: unknown, since this model's scores are only ranks."
    wrong_count = round(summary.count * (1 - summary.expected_precision))
    text += (
        f" Expected precision: {summary.expected_precision:.0%}, so about {wrong_count:,} wrong."
    )
    if summary.pretrained_count:
        text += (
            f" That is a rough estimate: {summary.pretrained_count:,} of the scores are "
            "pretrained, and not calibrated on your music."
        )
    return text


def _build_filters(
    attributes: str, tags: Sequence[str], min_score: float, max_score: float, order: ReviewOrder
) -> QueueFilters:
    return {
        "attributes": split_attributes(attributes),
        "tags": tags,
        "min_score": min_score,
        "max_score": max_score,
        "order": order,
    }


def _iterate_items(
    client: timbrel.Client, filters: QueueFilters, limit: int | None, progress: ProgressCallback
) -> Iterator[ReviewItem]:
    page_size = min(limit or MAX_PAGE_SIZE, MAX_PAGE_SIZE)
    items = client.list_review_queue(page_size=page_size, progress=progress, **filters)
    return islice(items, limit)


def _convert_item_to_dict(item: ReviewItem) -> dict[str, Any]:
    from timbrel.common.api.json_format import convert_message_to_dict

    fields = convert_message_to_dict(item)
    return {"id": fields.pop("song_id")} | fields
