"""`timbrel encoders`. It acts on this machine, whatever TIMBREL_SERVER is."""

from operator import itemgetter
from typing import Any

import click

from timbrel.cli.options import json_option
from timbrel.cli.output import print_diagnostic, print_listing, print_result, show_terminal_progress


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def list_encoders(context: click.Context, as_json: bool) -> None:
    """List or install this machine's pretrained encoders."""
    if context.invoked_subcommand:
        return
    from timbrel.common.core.settings import Settings
    from timbrel.model.encoders.files import read_encoder_state
    from timbrel.model.encoders.registry import ENCODERS

    settings = Settings.read_environment()
    rows: list[dict[str, Any]] = []
    for encoder in ENCODERS.values():
        state, message = read_encoder_state(encoder.name, settings)
        rows.append(
            {
                "name": encoder.name,
                "licence": encoder.licence,
                "size_bytes": encoder.byte_count,
                "state": state,
                "message": message,
                "purpose": encoder.purpose,
                "author": encoder.author,
                "files": [
                    {"name": file.name, "source": file.source, "sha256": file.sha256}
                    for file in encoder.files
                ],
            }
        )
    print_listing(
        rows,
        {
            "name": itemgetter("name"),
            "licence": itemgetter("licence"),
            "size": lambda row: ENCODERS[row["name"]].format_size(),
            "state": itemgetter("state"),
            "purpose": itemgetter("purpose"),
        },
        as_json,
        dict,
    )
    for row in rows:
        if row["message"] and not as_json:
            print_diagnostic(row["message"])


@list_encoders.command("install")
@click.argument("names", nargs=-1, required=True, metavar="NAME...", help="Encoders to install.")
def install_encoders(names: tuple[str, ...]) -> None:
    """Put encoders' weights in the cache.

    They are copied from TIMBREL_WEIGHTS, or else downloaded.
    """
    from timbrel.common.core.settings import Settings
    from timbrel.model.encoders.files import install_encoder
    from timbrel.model.encoders.registry import get_encoder

    settings = Settings.read_environment()
    for encoder in [get_encoder(name) for name in names]:
        with show_terminal_progress() as progress:
            install_encoder(encoder.name, settings, progress)
        print_result(f"{encoder.name} is installed.")
