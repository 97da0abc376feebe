"""The table of commands."""

from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import Any

import click

# By name, the module of `timbrel.cli` and its command or group, in the order of `--help`.
COMMANDS = {
    "recommend": ("recommend", "recommend_tags"),
    "similar": ("recommend", "list_similar_songs"),
    "suggest": ("suggest", "suggest_tags"),
    "search": ("search", "search_songs"),
    "playlist": ("search", "write_playlist"),
    "add": ("add", "add_songs"),
    "watch": ("watch", "watch_directories"),
    "train": ("models", "train_model"),
    "evaluate": ("models", "evaluate_preset"),
    "export": ("export", "export_recommendations"),
    "songs": ("catalogue", "list_songs"),
    "tags": ("catalogue", "list_tags"),
    "retag": ("catalogue", "retag_song"),
    "summary": ("summary", "show_summary"),
    "audit": ("audit", "audit_tags"),
    "write": ("write", "write_tags"),
    "remove": ("catalogue", "remove_songs"),
    "vocabulary": ("catalogue", "set_vocabulary"),
    "backup": ("backup", "save_backup"),
    "restore": ("backup", "load_backup"),
    "serve": ("servers", "serve_all"),
    "run": ("servers", "run_role"),
    "demo": ("demo", "run_demo"),
    "review": ("review", "review_queue"),
    "groups": ("groups", "group"),
    "models": ("models", "group"),
    "backups": ("stored_backups", "group"),
    "jobs": ("jobs", "group"),
    "encoders": ("encoders", "list_encoders"),
}


class _RootGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(130)  # As a shell reports SIGINT. Click's own status is 1.


def select_commands(arguments: Sequence[str]) -> Iterable[str]:
    """Return the names of the commands that parsing `arguments` needs."""
    return () if arguments == ["--version"] else COMMANDS.keys() & arguments[:1] or COMMANDS


def build_app(command_names: Iterable[str] = COMMANDS) -> click.Group:
    """Return the `timbrel` command. Only the modules of `command_names` are imported."""
    app = _RootGroup(
        help="Tag a music library by genre, mood, instrument and more, with tempo and key.",
        epilog="To start, run `timbrel add DIRECTORY` and then `timbrel serve`.",
    )
    for name in command_names:
        module_name, attribute = COMMANDS[name]
        app.add_command(getattr(import_module(f"timbrel.cli.{module_name}"), attribute), name)
    return click.version_option(package_name="timbrel", message="timbrel %(version)s")(app)
