"""`timbrel suggest`."""

import click

import timbrel
from timbrel.cli.options import (
    attributes_option,
    json_option,
    known_option,
    split_attributes,
    split_tag_options,
    top_option,
)
from timbrel.cli.output import (
    format_score_bar,
    print_diagnostic,
    print_json,
    print_result,
    print_table,
)


@click.command()
@known_option
@click.option("--prefix", default="", metavar="TEXT", help="Only tags that start with this.")
@top_option
@attributes_option
@json_option
def suggest_tags(
    known: tuple[str, ...], prefix: str, top: int, attributes: str, as_json: bool
) -> None:
    """Suggest tags to add to a song's known tags, without audio."""
    from timbrel.common.api.json_format import convert_message_to_dict

    with timbrel.Client() as client:
        response = client.suggest_tags(
            known_tags=split_tag_options(known),
            prefix=prefix,
            top_n=top,
            attributes=split_attributes(attributes),
        )
    if as_json:
        print_json(convert_message_to_dict(response))
        return
    if response.unknown_tags:
        print_diagnostic(f"Not recognised: {'; '.join(response.unknown_tags)}")
    rows = [
        ("" if rank else attribute.name, tag.name, format_score_bar(tag.score), tag.source)
        for attribute in response.attributes
        for rank, tag in enumerate(attribute.tags)
    ]
    if rows:
        print_table(("attribute", "tag", "score", "source"), rows)
    else:
        print_result("No tags.")
