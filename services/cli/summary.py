"""`timbrel summary`."""

import click

import timbrel
from timbrel.cli.options import json_option
from timbrel.cli.output import format_count, print_json, print_result, print_table

LISTED_TAG_COUNT = 3


@click.command()
@json_option
def show_summary(as_json: bool) -> None:
    """Show each attribute's song count and commonest tags."""
    from timbrel.common.api.json_format import convert_message_to_dict

    with timbrel.Client() as client:
        summary = client.get_summary()
    if as_json:
        print_json(convert_message_to_dict(summary))
        return
    print_result(
        f"{format_count(summary.song_count, 'song')}, {summary.tagged_song_count:,} tagged, "
        f"{format_count(summary.tag_count, 'different tag')}."
    )
    rows = [
        (
            attribute.name,
            f"{attribute.song_count:,}",
            f"{attribute.song_count / (summary.song_count or 1):.0%}",
            ", ".join(tag.name for tag in attribute.tags[:LISTED_TAG_COUNT]),
        )
        for attribute in summary.attributes
    ]
    print_table(("attribute", "songs", "share", "commonest tags"), rows)
