"""Tempo, key and duration on the command line."""

from typing import TYPE_CHECKING, Any

import click

from timbrel.common.core.limits import MAX_BPM

if TYPE_CHECKING:
    from timbrel.v1.song_pb2 import Descriptors

WITHDRAWAL = "auto"


def parse_bpm_option(text: str | None) -> float | None:
    """Return the `bpm` of a RetagSongRequest."""
    if text is None:
        return None
    if text.casefold() == WITHDRAWAL:
        return 0
    try:
        bpm = float(text.replace(",", "."))
    except ValueError:
        bpm = 0
    if not 1 <= bpm <= MAX_BPM:
        message = f"--bpm must be from 1 to {MAX_BPM}, or {WITHDRAWAL}; got {text!r}."
        raise click.UsageError(message)
    return bpm


def parse_key_option(text: str | None) -> str | None:
    """Return the `key` of a RetagSongRequest. An unset shell variable must not withdraw a key."""
    if text == "":
        raise click.UsageError(f"--key must be a key, or {WITHDRAWAL}; got ''.")
    return "" if text and text.casefold() == WITHDRAWAL else text


def format_descriptors(descriptors: dict[str, Any]) -> str:
    """Return one line for the result of `convert_descriptors_to_dict`."""
    parts = []
    for name, template in ("bpm", "{:g} bpm"), ("key", "{}"):
        if name in descriptors:
            source, confidence = descriptors[f"{name}_source"], descriptors[f"{name}_confidence"]
            note = f"confidence {confidence:.2f}" if source == "estimate" else source
            parts.append(f"{template.format(descriptors[name])} ({note})")
    if "duration_seconds" in descriptors:
        parts.append(format_timestamp(round(descriptors["duration_seconds"])))
    return ", ".join(parts)


def format_bpm(descriptors: Descriptors) -> str:
    return (
        _mark_uncertain(f"{descriptors.bpm:g}", descriptors.bpm_confidence)
        if descriptors.bpm
        else ""
    )


def format_key(descriptors: Descriptors) -> str:
    return descriptors.key and _mark_uncertain(descriptors.key, descriptors.key_confidence)


def format_duration(descriptors: Descriptors) -> str:
    seconds = descriptors.duration_seconds
    return format_timestamp(round(seconds)) if seconds else ""


def format_timestamp(seconds: float) -> str:
    return f"{int(seconds // 60)}:{int(seconds % 60):02}"


def _mark_uncertain(text: str, confidence: float) -> str:
    from timbrel.model.descriptors import LOW_CONFIDENCE

    return f"{text}?" if confidence < LOW_CONFIDENCE else text
