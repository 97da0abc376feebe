"""`timbrel backups`: the backups in the blob store."""

import tempfile
from datetime import datetime
from pathlib import Path

import click

import timbrel
from timbrel.cli.backup import open_local_stores, report_omission, restore_file
from timbrel.cli.jobs import show_job_progress
from timbrel.cli.options import build_listing_group, force_restore_option, json_option
from timbrel.cli.output import format_count, print_json, print_listing, print_result

group = build_listing_group("List, create and restore backups in the blob store.")


@group.command("list")
@json_option
def list_backups(as_json: bool) -> None:
    """List the backups, newest first. The default."""
    from timbrel.common.api.json_format import convert_message_to_dict

    with timbrel.Client() as client:
        backups = list(client.list_backups())
    print_listing(
        backups,
        {
            "name": lambda backup: backup.name,
            "created": lambda backup: f"{datetime.fromtimestamp(backup.created):%Y-%m-%d %H:%M}",
        },
        as_json,
        convert_message_to_dict,
    )


@group.command("create")
@click.option(
    "--keep",
    type=click.IntRange(min=1),
    metavar="N",
    help="Then delete all but this many of the newest. Default: keep all.",
)
@json_option
def create_backup(keep: int | None, as_json: bool) -> None:
    """Save the catalogue and its models in the blob store."""
    with timbrel.Client() as client, show_job_progress(client) as progress:
        result = client.create_backup(keep=keep or 0, progress=progress)
    for description in result["omitted"]:
        report_omission(description)
    if as_json:
        print_json(result)
    else:
        deleted = format_count(len(result["deleted"]), "older backup")
        print_result(f"Stored the backup {result['name']}, and deleted {deleted}.")


@group.command("restore")
@click.argument("name", default="", help="Default: the newest.")
@force_restore_option
def restore_backup(name: str, force: bool) -> None:
    """Fill an empty catalogue from a backup in the blob store.

    Run it on the catalog's own machine.
    """
    from timbrel.catalog.stored_backups import find_backup_key

    _, blobs = open_local_stores()
    key = find_backup_key(blobs, name)
    with tempfile.TemporaryDirectory() as directory:
        restore_file(str(blobs.fetch_file(key, Path(directory))), force=force)
