"""The `timbrel` command, run in this process."""

from click.testing import CliRunner

from timbrel.cli.commands import build_app


def invoke_timbrel(*arguments, **settings):
    """Return Click's result, with `settings` as TIMBREL_* variables. A TimbrelError propagates."""
    env = {f"TIMBREL_{name.upper()}": str(value) for name, value in settings.items()}
    return CliRunner().invoke(
        build_app(), list(map(str, arguments)), env=env, catch_exceptions=False
    )
