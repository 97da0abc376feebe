"""`timbrel audit`."""

from itertools import islice

import click

import timbrel
from timbrel.cli.options import attributes_option, json_option, split_attributes
from timbrel.cli.output import (
    format_count,
    format_score_bar,
    format_song_name,
    print_diagnostic,
    print_listing,
    show_progress,
)

DEFAULT_LIMIT = 50


@click.command()
@click.option(
    "--limit",
    type=click.IntRange(min=0),
    metavar="N",
    help=f"At most N; 0 for all. Default: {DEFAULT_LIMIT} in a table.",
)
@attributes_option
@click.option("--missing", is_flag=True, help="List likely missing tags instead.")
@click.option(
    "--output",
    default="",
    metavar="FILE",
    help="Write a CSV or .xlsx table for `timbrel review import`.",
)
@click.option("--force", is_flag=True, help="Replace an existing FILE.")
@json_option
def audit_tags(
    limit: int | None, attributes: str, missing: bool, output: str, force: bool, as_json: bool
) -> None:
    """List the given tags that are probably wrong, worst first."""
    from timbrel.cli.review_file import write_review_table
    from timbrel.common.api.json_format import DIGITS, convert_message_to_dict

    if output and as_json:
        raise click.UsageError("Give --output or --json, not both.")
    if limit is None:
        limit = 0 if output or as_json else DEFAULT_LIMIT
    with timbrel.Client() as client, show_progress() as progress:
        iterator = client.audit_tags(
            attributes=split_attributes(attributes), missing=missing, progress=progress
        )
        suspects = list(islice(iterator, limit + 1 if limit else None))
    has_more, suspects = 0 < limit < len(suspects), suspects[: limit or None]
    if output:
        headings = "score", "alternative", "artist", "title"
        rows = (
            (
                tag.id,
                tag.attribute,
                tag.tag,
                round(tag.score, DIGITS),
                tag.alternative,
                tag.artist,
                tag.title,
            )
            for tag in suspects
        )
        row_count = write_review_table(output, headings, rows, force=force)
        print_diagnostic(f"Wrote {format_count(row_count, 'tag')} to review.")
    elif suspects or as_json:
        print_listing(
            suspects,
            {
                "score": lambda tag: format_score_bar(tag.score),
                "attribute": lambda tag: tag.attribute,
                "tag": lambda tag: tag.tag,
                **({} if missing else {"alternative": lambda tag: tag.alternative}),
                "song": lambda tag: format_song_name(tag.artist, tag.title),
                "id": lambda tag: tag.id,
            },
            as_json,
            convert_message_to_dict,
        )
    else:
        print_diagnostic(f"No tag is likely to be {'missing' if missing else 'wrong'}.")
    if has_more:
        print_diagnostic(f"There are more than {limit:,}. Use --limit 0 for all.")
