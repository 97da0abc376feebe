"""Select a recording's excerpts, and normalise their offset and loudness."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import av
import numpy as np

from timbrel.audio.container import (
    MAX_GAP_SECONDS,
    MAX_SEEK_ERROR_SECONDS,
    AudioFile,
    iterate_chained_streams,
    open_audio,
    validate_duration,
)
from timbrel.audio.excerpt_spec import ExcerptSpec, validate_segment_seconds
from timbrel.audio.samples import MAX_DC_RATIO, SampleReader
from timbrel.common.core import limits
from timbrel.common.core.arrays import Array
from timbrel.common.core.errors import Reason, TimbrelError

# Changing any of these changes every vector, and so needs new feature ids.
EXCERPT_COUNT = 5
TARGET_RMS = 0.15  # -16.5 dBFS, typical of commercial music in mono.
SILENT_RMS = 1e-4  # -80 dBFS
SILENT_RATIO = 0.01  # 40 dB below the loudest excerpt: the noise between tracks.
NOISE_RMS = 3e-3  # -50 dBFS: excerpts that are all below this may have missed the music.

EXCERPTS_PER_SEGMENT = 3
# The buffer of a streaming pass: nearly nine minutes at 16 kHz.
MAX_BUFFERED_SAMPLES = 8 << 20
RESAMPLER_LOOKAHEAD_SECONDS = 0.01
# In these formats, FFmpeg does not detect that timestamps restart, as after a concatenation.
# The signs are an excess over the declared duration, or over the excerpts' highest byte rate.
RESTARTING_FORMATS = {"flac", "mpeg", "mpegts"}
MAX_BYTE_RATE_RATIO = 1.5


@dataclass(frozen=True)
class SongAudio:
    """The decoded parts of a recording. Only `excerpts` has a normalised loudness."""

    excerpts: Array  # (excerpts, samples)
    passages: Sequence[Array]  # Longer runs of contiguous samples, of any number and length.
    duration_seconds: float


@dataclass(frozen=True)
class SegmentExcerpts:
    """A time range, in seconds, and its (excerpts, samples). A silent segment has no rows."""

    start: float
    end: float
    excerpts: Array


def read_song_audio(path: Path, spec: ExcerptSpec, passage_seconds: float = 0) -> SongAudio:
    """Read evenly spaced excerpts, and extend each to a passage of up to `passage_seconds`.

    The excerpts do not depend on `passage_seconds`.
    """
    with open_audio(path) as audio:
        song = _read_by_seeking(audio, spec, passage_seconds)
    if song is None:
        reader = _open_sample_reader(path, spec.sample_rate)
        samples, is_contiguous = _buffer_audible_samples(reader, spec, EXCERPT_COUNT, math.inf)
        _validate_minimum_duration(reader)
        if not len(samples):
            raise TimbrelError(Reason.AUDIO_SILENT, "The audio is silent.")
        excerpts = _slice_excerpts(samples, spec.sample_count, EXCERPT_COUNT, is_contiguous)
        length = round(passage_seconds * spec.sample_rate)
        if length <= spec.sample_count or not is_contiguous:
            passages = list(excerpts)
        elif len(samples) <= EXCERPT_COUNT * length:
            passages = [samples]
        else:
            passages = list(_slice_excerpts(samples, length, EXCERPT_COUNT, is_contiguous))
        song = SongAudio(excerpts, passages, reader.seconds)
    return replace(song, excerpts=_normalise_excerpts(song.excerpts))


def iterate_segment_excerpts(
    path: Path, spec: ExcerptSpec, segment_seconds: float
) -> Iterator[SegmentExcerpts]:
    """Yield consecutive segments. A remainder under MIN_AUDIO_SECONDS extends the last one."""
    validate_segment_seconds(segment_seconds)
    with open_audio(path) as audio:
        duration = audio.measure_duration()
        is_too_long = duration > limits.MAX_SEGMENTS * segment_seconds
        if is_too_long and audio.has_continuous_audio(duration):
            _validate_segment_count(duration, segment_seconds)
    reader = _open_sample_reader(path, spec.sample_rate)

    def read_segment(start: float) -> SegmentExcerpts:
        end_sample = round((start + segment_seconds) * spec.sample_rate)
        samples, is_contiguous = _buffer_audible_samples(
            reader, spec, EXCERPTS_PER_SEGMENT, end_sample
        )
        excerpts = _slice_excerpts(samples, spec.sample_count, EXCERPTS_PER_SEGMENT, is_contiguous)
        _validate_segment_count(reader.seconds, segment_seconds)
        return SegmentExcerpts(start, reader.seconds, _normalise_excerpts(excerpts))

    current = read_segment(0)
    _validate_minimum_duration(reader)
    while (following := read_segment(current.end)).end - current.end >= limits.MIN_AUDIO_SECONDS:
        yield current
        current = following
    yield SegmentExcerpts(current.start, following.end, current.excerpts)


def _open_sample_reader(path: Path, sample_rate: int) -> SampleReader:
    frames = (frame for audio in iterate_chained_streams(path) for frame in audio.decode_frames())
    return SampleReader(frames, sample_rate)


def _compute_centres(excerpt_count: int) -> Array:
    """Return fractions of the duration, so that any container gives the same excerpts."""
    return (np.arange(excerpt_count) + 0.5) / excerpt_count


def _read_by_seeking(
    audio: AudioFile, spec: ExcerptSpec, passage_seconds: float
) -> SongAudio | None:
    """Return None if the file needs streaming: it is short, unseekable or largely silent."""
    initial_rate = audio.codec.sample_rate
    may_restart = audio.container.format.name in RESTARTING_FORMATS
    if may_restart:
        next(audio.read_packets(), None)
    first_position = audio.byte_position
    duration = audio.measure_duration()
    if duration < EXCERPT_COUNT * (spec.seconds + 1):
        return None
    mean_byte_count = (audio.byte_position - first_position) * spec.seconds / duration
    starts = _compute_centres(EXCERPT_COUNT) * duration - spec.seconds / 2
    results = [_read_excerpt(audio, start, spec) for start in starts]
    excerpts, byte_counts = zip(*results, strict=True)
    if may_restart and (
        duration > audio.declared_seconds + MAX_GAP_SECONDS
        or mean_byte_count > MAX_BYTE_RATE_RATIO * max(byte_counts)
    ):
        return None
    # Timestamps are unreliable once the sample rate has changed.
    if audio.codec.sample_rate != initial_rate or min(map(len, excerpts)) < spec.sample_count:
        return None
    audible = _select_audible(excerpts)
    if len(audible) < EXCERPT_COUNT - 1 or all(excerpt.std() < NOISE_RMS for excerpt in audible):
        return None
    passages = audible
    if passage_seconds > spec.seconds:
        # A second pass, since a decoder's noise generator depends on all that it has decoded.
        spacing = duration / EXCERPT_COUNT
        extension_seconds = min(passage_seconds, spacing) - spec.seconds
        extension = ExcerptSpec(spec.sample_rate, round(extension_seconds * spec.sample_rate))
        passages = [
            np.concatenate([excerpt, _read_excerpt(audio, start + spec.seconds, extension)[0]])
            for start, excerpt in zip(starts, excerpts, strict=True)
        ]
        passages = _select_audible(passages)
        if spacing <= passage_seconds and len(passages) == EXCERPT_COUNT:
            passages = [np.concatenate(passages)]
    return SongAudio(np.stack(audible), passages, duration)


def _read_excerpt(audio: AudioFile, start: float, spec: ExcerptSpec) -> tuple[Array, int]:
    """Return the samples from `start` seconds, or none if the seek fails, and the bytes read."""
    frames = audio.decode_frames(start)
    first_frame = next(frames, None)
    if first_frame is None or first_frame.pts is None:
        return np.empty(0, np.float32), 0
    lead_seconds = start - audio.convert_timestamp(first_frame.pts)
    if abs(lead_seconds) > MAX_SEEK_ERROR_SECONDS:
        return np.empty(0, np.float32), 0
    lead_seconds, start_position = max(lead_seconds, 0), audio.byte_position
    seconds = lead_seconds + spec.seconds + RESAMPLER_LOOKAHEAD_SECONDS
    reader = SampleReader(_limit_frames(chain([first_frame], frames), seconds), spec.sample_rate)
    reader.read_samples(round(lead_seconds * spec.sample_rate))
    samples = reader.read_samples(spec.sample_count)
    return samples, audio.byte_position + audio.packet_size - start_position


def _limit_frames(frames: Iterator[av.AudioFrame], seconds: float) -> Iterator[av.AudioFrame]:
    for frame in frames:
        seconds -= frame.samples / frame.sample_rate
        yield frame
        if seconds <= 0:
            return


def _buffer_audible_samples(
    reader: SampleReader, spec: ExcerptSpec, excerpt_count: int, end_sample: float
) -> tuple[Array, bool]:
    """Read up to `end_sample`. Return the audible samples, and whether they are contiguous.

    If they exceed the buffer, only evenly spaced blocks of one excerpt's length are kept.
    """
    length = spec.sample_count
    blocks: list[Array] = []
    audible_count, stride = 0, 1
    while len(block := reader.read_samples(int(min(length, end_sample - reader.position)))):
        validate_duration(reader.seconds)
        if block.std() < SILENT_RMS:
            continue
        if audible_count % stride == 0:
            blocks.append(block.copy())
        audible_count += 1
        if len(blocks) > max(MAX_BUFFERED_SAMPLES // length, 2 * excerpt_count):
            blocks, stride = blocks[::2], 2 * stride
    samples = np.concatenate(_select_audible(blocks)) if blocks else np.empty(0, np.float32)
    return samples, stride == 1


def _slice_excerpts(samples: Array, length: int, excerpt_count: int, is_contiguous: bool) -> Array:
    """Return up to `excerpt_count` evenly spaced rows of `length` samples."""
    if not len(samples):
        return np.empty((0, length), np.float32)
    if len(samples) < length:
        samples = np.pad(samples, (0, length - len(samples)), "reflect")
    excerpt_count = min(excerpt_count, round(len(samples) / length))
    starts = _compute_centres(excerpt_count) * len(samples) - length / 2
    if not is_contiguous:  # Each excerpt must be a whole block.
        starts = np.round(starts / length) * length
    starts = np.clip(np.round(starts), 0, len(samples) - length).astype(int)
    return np.stack([samples[start : start + length] for start in starts])


def _select_audible(blocks: Sequence[Array]) -> list[Array]:
    levels = [float(block.std()) for block in blocks]
    threshold = max(SILENT_RMS, SILENT_RATIO * max(levels))
    return [block for block, level in zip(blocks, levels, strict=True) if level >= threshold]


def _normalise_excerpts(excerpts: Array) -> Array:
    if not len(excerpts):
        return excerpts
    # Levels are standard deviations, so the offset has affected no decision about silence.
    if abs(excerpts.mean()) > MAX_DC_RATIO * excerpts.std():
        excerpts = excerpts - excerpts.mean(axis=1, keepdims=True)
    gain = TARGET_RMS / max(float(excerpts.std()), SILENT_RMS)
    return excerpts * np.float32(gain)


def _validate_minimum_duration(reader: SampleReader) -> None:
    if not reader.position:
        raise TimbrelError(Reason.NOT_AUDIO, "No audio in the file can be decoded.")
    if reader.seconds < limits.MIN_AUDIO_SECONDS:
        raise TimbrelError(
            Reason.AUDIO_TOO_SHORT,
            f"The audio lasts {reader.seconds:.2f} s; "
            f"tagging needs {limits.MIN_AUDIO_SECONDS:g} s.",
        )


def _validate_segment_count(duration: float, segment_seconds: float) -> None:
    if duration >= limits.MAX_SEGMENTS * segment_seconds + limits.MIN_AUDIO_SECONDS:
        raise TimbrelError(
            Reason.BAD_REQUEST,
            f"segment_seconds={segment_seconds:g} gives more than {limits.MAX_SEGMENTS:,} "
            "segments. Request longer ones.",
        )
