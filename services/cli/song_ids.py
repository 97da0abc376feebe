"""Songs that are named on the command line."""

import os
from typing import TYPE_CHECKING

from timbrel.common.core.errors import Reason, TimbrelError

if TYPE_CHECKING:
    from timbrel.client.client import Client


def resolve_song_id(client: Client, name: str) -> str:
    """Return the id or absolute path by which the services know the song `name`.

    A relative path of an existing file becomes absolute, unless a song has it as its id.
    """
    from timbrel.client.files import convert_path_to_id

    song_id = convert_path_to_id(name)
    if not os.path.isabs(name) and os.path.isfile(name):
        try:
            client.song(song_id)
        except TimbrelError as error:
            # Other errors are left to the caller's own RPC, which may not need the catalog.
            if error.reason == Reason.SONG_NOT_FOUND:
                return convert_path_to_id(os.path.abspath(name))
    return song_id
