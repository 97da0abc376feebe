"""`timbrel groups`."""

from typing import TYPE_CHECKING, Any

import click

import timbrel
from timbrel.cli.jobs import show_job_progress
from timbrel.cli.options import build_listing_group, force_option, json_option, sheet_option
from timbrel.cli.output import (
    format_count,
    format_score_bar,
    print_diagnostic,
    print_json,
    print_listing,
    print_result,
    print_table,
)
from timbrel.cli.output_file import OutputKind, build_signature_matcher, open_output_file
from timbrel.common.core.limits import MAX_RANK
from timbrel.common.core.options import Preset

if TYPE_CHECKING:
    from timbrel.v1.groups_pb2 import Group, ListGroupsResponse

group = build_listing_group("Find and explore tag-aware groups.")

CLOUDS = "tags", "songs", "artists", "users"
MAX_NAMES_PER_CELL = 3
MAX_INT32 = 2**31 - 1
GROUPS_PAGE = OutputKind(
    "an earlier page of groups",
    build_signature_matcher(
        r'(?s)<!doctype html>\n.*?<title>Timbrel</title>.*?<script [^>]*id="data">'
    ),
)


@group.command("build")
@click.argument(
    "triplets",
    required=False,
    help="A table of user, song, tag and artist. Default: the catalogue.",
)
@click.option(
    "--rank",
    type=click.IntRange(1, MAX_RANK),
    metavar="N",
    help="How many groups. Default: chosen from the data.",
)
@click.option(
    "--preset",
    type=click.Choice(Preset, case_sensitive=False),
    default=Preset.BEST.value,
    show_default=True,
    help="The method that finds communities, or the paper's.",
)
@sheet_option
@json_option
def build_groups(
    triplets: str | None, rank: int | None, preset: Preset, sheet: str, as_json: bool
) -> None:
    """Find groups of users, songs and tags, and make them current."""
    with timbrel.Client() as client, show_job_progress(client) as progress:
        summary = client.groups.build(
            triplets, sheet=sheet, rank=rank or 0, preset=preset, progress=progress
        )
    if summary["note"]:
        print_diagnostic(summary["note"])
    if summary["malformed"]:
        malformed_count = format_count(summary["malformed"], "triplet")
        print_diagnostic(
            f"Left out {malformed_count} with a blank song or tag, or a text that is too long."
        )
    if as_json:
        print_json(summary)
    else:
        groups, *sizes = (
            format_count(summary[f"{noun}s"], noun)
            for noun in ("group", "triplet", "user", "song", "tag")
        )
        print_result(f"Found {groups} in {', '.join(sizes)}. `timbrel groups list` shows them.")


@group.command("list")
@json_option
def list_groups(as_json: bool) -> None:
    """List the groups, strongest first. The default."""
    with timbrel.Client() as client:
        listing = client.groups.list()
    if listing.note:
        print_diagnostic(listing.note)
    print_listing(
        listing.groups,
        {
            "id": lambda group: group.id,
            "weight": lambda group: f"{group.weight:.1%}",
            "stability": lambda group: f"{group.stability:.2f}",
            "tags": lambda group: group.name,
            "artists": lambda group: ", ".join(
                member.name for member in group.artists[:MAX_NAMES_PER_CELL]
            ),
        },
        as_json,
        lambda group: _convert_group_to_dict(group, listing),
    )


@group.command("show")
@click.argument("group_id", type=click.IntRange(0, MAX_INT32), metavar="ID")
@json_option
def show_group(group_id: int, as_json: bool) -> None:
    """Show a group's four clouds, and the groups that it overlaps."""
    with timbrel.Client() as client:
        group, listing = client.groups.get(group_id), client.groups.list()
    group_fields = _convert_group_to_dict(group, listing)
    if as_json:
        print_json(group_fields)
        return
    print_result(f"Group {group.id}: {group.name}")
    print_result(f"Weight {group.weight:.1%}, stability {group.stability:.2f}")
    for kind in filter(group_fields.get, CLOUDS):
        print()
        rows = (
            (
                format_score_bar(member.weight),
                f"{member.label} ({member.name})" if member.label else member.name,
            )
            for member in getattr(group, kind)
        )
        print_table(("weight", kind), rows)
    if group_fields["related"]:
        print()
        related = (
            (
                format_score_bar(related_group["weight"]),
                related_group["id"],
                related_group["name"],
                ", ".join(
                    related_group["tags"][:MAX_NAMES_PER_CELL]
                    + related_group["artists"][:MAX_NAMES_PER_CELL]
                ),
            )
            for related_group in group_fields["related"]
        )
        print_table(("overlap", "id", "related group", "shared"), related)


@group.command("find")
@click.option("--song", multiple=True, metavar="ID", help="A song's id. May be repeated.")
@click.option("--tag", default="", metavar="TAG", help="A tag, in any spelling.")
@click.option("--artist", default="", metavar="NAME", help="An artist.")
@click.option("--user", default="", metavar="NAME", help="A pseudonym or, for an admin, a name.")
@json_option
def find_groups(song: tuple[str, ...], tag: str, artist: str, user: str, as_json: bool) -> None:
    """List the groups that songs, a tag, an artist or a user belong to."""
    from timbrel.common.api.json_format import convert_message_to_dict

    with timbrel.Client() as client:
        memberships = client.groups.find(songs=song, tag=tag, artist=artist, user=user)
    if not memberships:
        print_diagnostic("No group has that.")
        return
    print_listing(
        memberships,
        {
            "id": lambda member: member.id,
            "share": lambda member: format_score_bar(member.weight),
            "group": lambda member: member.name,
        },
        as_json,
        convert_message_to_dict,
    )


@group.command("html")
@click.argument("file", help="Where to write it, or - for standard output.")
@click.option("--user-names", is_flag=True, help="Show users' names, if you are an admin.")
@force_option
def write_html(file: str, user_names: bool, force: bool) -> None:
    """Write the groups as one standalone HTML page.

    Users appear under pseudonyms, and songs' paths without their directories.
    """
    from timbrel.web.standalone import render_groups

    with open_output_file(file, GROUPS_PAGE, force=force) as output, timbrel.Client() as client:
        output.write(render_groups(client.groups.list(pseudonyms=not user_names)).encode())


def _convert_group_to_dict(group: Group, listing: ListGroupsResponse) -> dict[str, Any]:
    from timbrel.common.api.json_format import convert_message_to_dict

    names = {member.id: member.name for member in listing.groups}
    related = []
    for edge in listing.edges:
        if group.id in (edge.first, edge.second):
            fields = convert_message_to_dict(edge)
            other = fields.pop("first") + fields.pop("second") - group.id
            related.append({"id": other, "name": names[other], **fields})
    return convert_message_to_dict(group) | {"related": related}
