"""Convert any supported audio to FLAC, which every browser plays and which encodes fastest."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av

from timbrel.audio.container import iterate_chained_streams, open_audio, validate_duration
from timbrel.audio.samples import group_frames_by_format

# Longer audio is converted to mono at half the sample rate, to bound the size of the output.
MAX_FULL_QUALITY_SECONDS = 30 * 60
SAMPLE_RATE = 44_100


def transcode_to_flac(source: Path, target: Path) -> None:
    with open_audio(source) as audio:
        is_long = audio.declared_seconds > MAX_FULL_QUALITY_SECONDS
    rate, layout = (SAMPLE_RATE // 2, "mono") if is_long else (SAMPLE_RATE, "stereo")
    frames = chain.from_iterable(audio.decode_frames() for audio in iterate_chained_streams(source))
    with av.open(str(target), "w", "flac") as output:
        stream = output.add_stream("flac", rate, {"compression_level": "0"}, layout=layout)
        sample_count = 0
        for frame in _resample_frames(frames, rate, layout):
            frame.pts, frame.time_base = sample_count, Fraction(1, rate)
            sample_count += frame.samples
            validate_duration(sample_count / rate)
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))


def _resample_frames(
    frames: Iterable[av.AudioFrame], rate: int, layout: str
) -> Iterator[av.AudioFrame]:
    for run in group_frames_by_format(frames):
        resampler = av.AudioResampler("s16", layout, rate)
        for frame in run:
            frame.pts = None
            yield from resampler.resample(frame)
        yield from resampler.resample(None)
