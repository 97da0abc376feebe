"""A search's results as a playlist or a table."""

import io

from werkzeug.wrappers import Request, Response

from timbrel.client.search import fetch_results
from timbrel.common.api import m3u
from timbrel.common.api.protocols import PublicServices
from timbrel.model.descriptors import Source
from timbrel.tables.writer import Cell, open_table_writer
from timbrel.v1.search_pb2 import BuildPlaylistRequest, SearchSongsRequest, SongHit
from timbrel.web.messages import parse_message

MAX_TABLE_ROWS = 100_000
# `add` ignores the last two, so that an estimate never comes back as a person's value.
TABLE_HEADINGS = (
    "id artist title score tags duration_seconds bpm key suggested_bpm suggested_key".split()
)


def download_playlist(services: PublicServices, request: Request) -> Response:
    rpc_request = parse_message(request, BuildPlaylistRequest(files_only=True))
    playlist = services.recommend.build_playlist(rpc_request)
    text = m3u.format_playlist(m3u.format_name(playlist), m3u.list_entries(playlist), None)
    return Response(text, mimetype="audio/x-mpegurl")


def download_table(services: PublicServices, request: Request) -> Response:
    rpc_request = parse_message(request, SearchSongsRequest())
    hits = fetch_results(services, rpc_request, MAX_TABLE_ROWS).hits
    output, is_workbook = io.BytesIO(), request.args.get("format") == "xlsx"
    with open_table_writer(output, TABLE_HEADINGS, is_workbook=is_workbook) as write_row:
        for hit in hits:
            write_row(_convert_hit_to_cells(hit))
    return Response(output.getvalue(), mimetype="application/octet-stream")


def _convert_hit_to_cells(hit: SongHit) -> list[Cell]:
    descriptors = hit.descriptors
    values: list[Cell] = [round(descriptors.bpm, 1) or None, descriptors.key]
    are_estimates = [
        source == Source.ESTIMATE for source in (descriptors.bpm_source, descriptors.key_source)
    ]
    pairs = list(zip(values, are_estimates, strict=True))
    return [
        hit.id,
        hit.artist,
        hit.title,
        round(hit.score, 3),
        "; ".join(dict.fromkeys(tag.text for tag in hit.tags)),
        round(descriptors.duration_seconds, 1) or None,
        *(None if is_estimate else value for value, is_estimate in pairs),
        *(value if is_estimate else None for value, is_estimate in pairs),
    ]
