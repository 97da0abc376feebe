"""The beets plugin. It sets flexible attributes, and never writes to a file."""

import os
import re
from collections.abc import Sequence
from optparse import Values
from typing import TYPE_CHECKING, Any, ClassVar

from beets.dbcore import types
from beets.exceptions import UserError
from beets.importer import ImportSession, ImportTask
from beets.library import Item, Library
from beets.plugins import BeetsPlugin
from beets.ui import Subcommand, print_

import timbrel

if TYPE_CHECKING:
    from timbrel.v1.recommend_pb2 import RecommendResponse

FIELD_PREFIX = "timbrel_"
MODEL_FIELD = f"{FIELD_PREFIX}model"


class TimbrelPlugin(BeetsPlugin):
    item_types: ClassVar[dict[str, types.Type[Any, Any]]] = {f"{FIELD_PREFIX}bpm": types.NULL_FLOAT}

    def __init__(self) -> None:
        super().__init__()
        self.config.add({"server": "", "top": 3, "min_score": 0.2, "auto": False})
        if self.config["auto"].get(bool):
            self.import_stages = [self._tag_imported_items]

    def commands(self) -> list[Subcommand]:
        command = Subcommand("timbrel", help="set timbrel_genre, timbrel_mood and so on from audio")
        add_option = command.parser.add_option
        add_option("-f", "--force", action="store_true", help="also analyse tagged items again")
        add_option("-p", "--pretend", action="store_true", help="print the fields; store nothing")
        command.func = self._run_command
        return [command]

    def _run_command(self, library: Library, options: Values, query: list[str]) -> None:
        items = [item for item in library.items(query) if options.force or MODEL_FIELD not in item]
        try:
            failure_count = self._tag_items(items, is_preview=bool(options.pretend))
        except timbrel.TimbrelError as error:
            raise UserError(f"{error} [{error.reason}]") from error
        if failure_count:
            raise UserError(f"Timbrel could not tag {failure_count} of {len(items)} items.")

    def _tag_imported_items(self, session: ImportSession, task: ImportTask) -> None:
        try:
            self._tag_items(task.imported_items(), is_preview=False)
        except timbrel.TimbrelError as error:  # The import continues without the fields.
            self._log.error("{} [{}]", error, error.reason)

    def _tag_items(self, items: Sequence[Item], *, is_preview: bool) -> int:
        """Store each item's fields as its result arrives. Return the number of failures."""
        failure_count = 0
        with timbrel.Client(self.config["server"].as_str()) as client:
            results = client.iterate_recommendations(
                (os.fsdecode(item.path) for item in items),
                top_n=self.config["top"].get(int),
                min_score=self.config["min_score"].as_number(),
                descriptors=True,
            )
            for item, result in zip(items, results, strict=True):
                if isinstance(result, timbrel.TimbrelError):
                    self._log.error("{}: {} [{}]", item, result, result.reason)
                    failure_count += 1
                    continue
                fields = _convert_response(result)
                print_(f"{item}: {', '.join(f'{name}={fields[name]}' for name in fields)}")
                if not is_preview:
                    _replace_fields(item, fields)
        return failure_count


def _convert_response(response: RecommendResponse) -> dict[str, str | float]:
    values: dict[str, str | float] = {
        re.sub(r"\W", "_", attribute.name.lower()): "; ".join(tag.name for tag in attribute.tags)
        for attribute in response.attributes
    }
    descriptors = response.descriptors
    values |= {"bpm": round(descriptors.bpm, 1), "key": descriptors.key, "model": response.model}
    return {FIELD_PREFIX + name: value for name, value in values.items() if value}


def _replace_fields(item: Item, fields: dict[str, str | float]) -> None:
    for name in item.keys(with_album=False):
        if name.startswith(FIELD_PREFIX) and name not in fields:
            del item[name]
    item.update(fields)
    item.store()
