"""Messages as the JSON that the command line, the export and the page show."""

from typing import Any

from google.protobuf.message import Message

from timbrel.common.core.errors import TimbrelError
from timbrel.v1.recommend_pb2 import Attribute, RecommendResponse
from timbrel.v1.search_pb2 import SongHit
from timbrel.v1.song_pb2 import Descriptors, Neighbour

# The decimal precision of a float32.
DIGITS = 7


def convert_message_to_dict(message: Message) -> dict[str, Any]:
    from google.protobuf.json_format import MessageToDict

    fields = MessageToDict(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )
    if isinstance(descriptors := getattr(message, "descriptors", None), Descriptors):
        fields["descriptors"] = convert_descriptors_to_dict(descriptors)
    # Protobuf's JSON has 64-bit integers as strings.
    int64_fields = (field for field in message.DESCRIPTOR.fields if field.type == field.TYPE_INT64)
    return fields | {field.name: getattr(message, field.name) for field in int64_fields}


def convert_error_to_dict(error: TimbrelError) -> dict[str, Any]:
    return {"error": {"reason": error.reason, "message": error.message}}


def convert_recommendation_to_dict(response: RecommendResponse) -> dict[str, Any]:
    """Converts field by field, since MessageToDict takes longer than the recommendation."""
    result: dict[str, Any] = {
        "model": response.model,
        "attributes": list(map(_convert_attribute, response.attributes)),
        "evidence": list(map(_convert_neighbour, response.evidence)),
    }
    if response.HasField("descriptors"):
        result["descriptors"] = convert_descriptors_to_dict(response.descriptors)
    if response.similar:
        result["similar"] = list(map(_convert_neighbour, response.similar))
    if response.groups:
        result["groups"] = list(map(convert_message_to_dict, response.groups))
    if response.warnings:
        result["warnings"] = list(response.warnings)
    if response.segments:
        result["segments"] = [
            {
                "start": round(segment.start, 2),
                "end": round(segment.end, 2),
                "attributes": list(map(_convert_attribute, segment.attributes)),
            }
            for segment in response.segments
        ]
    return result


def convert_descriptors_to_dict(descriptors: Descriptors) -> dict[str, Any]:
    """Omit each value that is unknown, with its confidence and source."""
    result: dict[str, Any] = {}
    for name in ("bpm", "key"):
        if getattr(descriptors, name):
            field_names = name, f"{name}_confidence", f"{name}_source"
            result |= {field_name: getattr(descriptors, field_name) for field_name in field_names}
    if descriptors.duration_seconds:
        result["duration_seconds"] = descriptors.duration_seconds
    return result


def convert_hit_to_dict(hit: SongHit) -> dict[str, Any]:
    result = {
        "id": hit.id,
        "artist": hit.artist,
        "title": hit.title,
        "score": round(hit.score, DIGITS),
        "descriptors": convert_descriptors_to_dict(hit.descriptors),
        "tags": [{"text": tag.text, "attribute": tag.attribute} for tag in hit.tags],
        "partial": hit.partial,
    }
    if hit.path:
        result["path"] = hit.path
    if hit.attributes:
        result["attributes"] = list(map(_convert_attribute, hit.attributes))
    return result


def _convert_attribute(attribute: Attribute) -> dict[str, Any]:
    tags = [
        {
            "name": tag.name,
            "score": round(tag.score, DIGITS),
            "source": tag.source,
            "evidence": list(tag.evidence),
        }
        for tag in attribute.tags
    ]
    return {"name": attribute.name, "tags": tags}


def _convert_neighbour(song: Neighbour) -> dict[str, Any]:
    similarity = round(song.similarity, DIGITS)
    return {"id": song.id, "artist": song.artist, "title": song.title, "similarity": similarity}
