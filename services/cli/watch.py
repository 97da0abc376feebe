"""`timbrel watch`."""

import signal
from dataclasses import asdict

import click

import timbrel
from timbrel.cli.add import format_add_summary, print_add_failures
from timbrel.cli.options import json_option
from timbrel.cli.output import print_diagnostic, print_json, print_result, show_terminal_progress


@click.command()
@click.argument("directories", nargs=-1, required=True, metavar="DIRECTORY...")
@click.option(
    "--prune/--no-prune",
    default=True,
    show_default=True,
    help="Remove a deleted file's song. It returns with the file.",
)
@click.option(
    "--settle",
    type=click.FloatRange(min=0),
    default=3,
    show_default=True,
    metavar="SECONDS",
    help="Add a file once it is this many seconds unchanged.",
)
@json_option
def watch_directories(
    directories: tuple[str, ...], prune: bool, settle: float, as_json: bool
) -> None:
    """Add directories, and then each change to them.

    It runs until Ctrl-C or SIGTERM stops it.
    """
    from timbrel.client import watch

    watch.validate_directories(directories)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with timbrel.Client() as client, show_terminal_progress() as progress:
        print_diagnostic(f"Watching {', '.join(directories)}. Ctrl-C stops.")
        try:
            for report in watch.watch_directories(
                client, directories, prune=prune, settle_seconds=settle, progress=progress
            ):
                if isinstance(report, timbrel.TimbrelError):
                    print_diagnostic(f"{report} Retrying. [{report.reason}]")
                    continue
                print_add_failures(client, report)
                if as_json:
                    print_json(asdict(report))
                else:
                    print_result(format_add_summary(report, prune=prune, list_skipped=True))
        except KeyboardInterrupt:
            print_diagnostic("Stopped. The next run catches up.")
