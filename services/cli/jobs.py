"""`timbrel jobs`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import TYPE_CHECKING

import click

import timbrel
from timbrel.cli.options import build_listing_group, json_option
from timbrel.cli.output import (
    print_diagnostic,
    print_json,
    print_listing,
    print_result,
    show_progress,
)

if TYPE_CHECKING:
    from timbrel.common.core.progress import ProgressCallback
    from timbrel.v1.job_pb2 import Failure, Job

group = build_listing_group("List, follow and cancel jobs.")


@group.command("list")
@click.option(
    "--last",
    type=click.IntRange(min=1),
    default=20,
    show_default=True,
    metavar="N",
    help="How many.",
)
@json_option
def list_jobs(last: int, as_json: bool) -> None:
    """List jobs, newest first. The default."""
    from timbrel.common.api.json_format import convert_message_to_dict

    with timbrel.Client() as client:
        jobs = list(islice(client.jobs(), last))
    print_listing(
        jobs,
        {
            "job": lambda job: job.id,
            "kind": lambda job: job.kind,
            "state": lambda job: job.state,
            "detail": _describe_job,
        },
        as_json,
        convert_message_to_dict,
    )


def _describe_job(job: Job) -> str:
    return f"{job.stage} {job.done}/{job.total}" if job.state == "running" else job.error.message


@group.command("follow")
@click.argument("job_id", metavar="JOB")
def follow_job(job_id: str) -> None:
    """Show a job's progress, and then its result as JSON."""
    from timbrel.client.jobs import parse_job_result

    with timbrel.Client() as client, show_progress() as progress:
        job = client.follow(job_id, progress)
    print_json(parse_job_result(job))


@group.command("cancel")
@click.argument("job_id", metavar="JOB")
def cancel_job(job_id: str) -> None:
    """Stop a job. What it has stored stays."""
    with timbrel.Client() as client:
        print_result(f"Job {job_id}: {client.cancel(job_id).state}.")


@group.command("failures")
@click.argument("job_id", default="", metavar="[JOB]", help="Default: the latest `add`.")
@json_option
def list_failures(job_id: str, as_json: bool) -> None:
    """List the songs that a job could not add."""
    from timbrel.common.api.json_format import convert_message_to_dict

    with timbrel.Client() as client:
        for failure in client.failures(job_id):
            if as_json:
                print_json(convert_message_to_dict(failure))
            else:
                print_failure(failure, print_result)


def print_failure(failure: Failure, write: Callable[[str], None]) -> None:
    write(f"{failure.id}: {failure.error.message} [{failure.error.reason}]")


@contextmanager
def show_job_progress(client: timbrel.Client) -> Iterator[ProgressCallback]:
    """Show progress, and report the effect of Ctrl-C."""
    try:
        with show_progress() as progress:
            yield progress
    except KeyboardInterrupt:
        if client.settings.server:
            print_diagnostic(
                "A job that was submitted goes on. `timbrel jobs` follows or cancels it."
            )
        else:
            print_diagnostic("Stopped. Nothing is lost: run the command again to finish.")
        raise
