import click
import pytest

from tests.support.commands import invoke_timbrel
from timbrel.cli.commands import build_app

GROUPS = [
    name for name, command in build_app().commands.items() if isinstance(command, click.Group)
]


@pytest.mark.parametrize("group", ["", *GROUPS])
def test_help_lists_each_command_with_an_untruncated_summary(group):
    summaries = invoke_timbrel(*group.split(), "--help").stdout.split("Commands:")[1]
    assert [line for line in summaries.splitlines() if line.endswith("...")] == []
