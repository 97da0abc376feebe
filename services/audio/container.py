"""Open an audio file by its content, and read its packets and frames past any damage."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any, BinaryIO

import av
from av.container import InputContainer
from av.stream import Discard

from timbrel.audio.file_range import FileRangeReader, open_audio_file
from timbrel.audio.tag_blocks import read_layout
from timbrel.common.core import limits
from timbrel.common.core.errors import Reason, TimbrelError

# FFmpeg's other demuxers include playlists, which open further files and hosts.
DEMUXERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dsf,dts,eac3,flac,flv,iff,loas,matroska,mlp,mov,mp3,mpc,"
    "mpc8,mpeg,mpegts,ogg,oma,rm,shn,tak,truehd,tta,voc,w64,wav,wv"
)
CONTAINER_OPTIONS = {"format_whitelist": DEMUXERS, "protocol_whitelist": "none"}
# A decoder needs this much preceding audio to produce correct samples after a seek.
WARM_UP_SECONDS = 0.15
MAX_CONSECUTIVE_ERRORS = 100
# A seek that ends further than this from its target has failed.
MAX_SEEK_ERROR_SECONDS = 10
# A greater difference between a timestamp and the end of the preceding audio is a jump.
MAX_GAP_SECONDS = 1
# How much is decoded to confirm a duration before a file is rejected for it.
PROBE_COUNT, PROBE_SECONDS = 24, 2
OGG_FIRST_PAGE = b"OggS\0\2"
# PyAV propagates the errors of the Python file that it reads.
READ_ERRORS = (av.FFmpegError, OSError)


class AudioFile:
    """A container's audio stream. Times are in seconds from its start."""

    def __init__(self, container: InputContainer, byte_range: range) -> None:
        stream = container.streams.best("audio")
        if not isinstance(stream, av.AudioStream) or not stream.codec_context:
            if container.streams.audio:
                raise TimbrelError(Reason.NOT_AUDIO, "The file's audio is damaged or unsupported.")
            raise TimbrelError(Reason.NO_AUDIO_STREAM, "The file has no audio stream.")
        self.container, self.byte_range = container, byte_range
        self.stream = stream
        self.codec = stream.codec_context
        self.codec.thread_count = 1
        for other in container.streams:
            if other.index != stream.index:
                other.discard = Discard.all
        # The offset in `byte_range`, and the size, of the last packet read.
        self.byte_position = self.packet_size = 0
        self.has_read_failed = False  # Whether demuxing stopped at MAX_CONSECUTIVE_ERRORS.
        self._time_base = float(stream.time_base or 1 / av.time_base)
        self._start_timestamp = stream.start_time or 0
        self.declared_seconds = (stream.duration or 0) * self._time_base or (
            (container.duration or 0) / av.time_base
        )

    def measure_duration(self) -> float:
        """Return the last packet's end time, or 0 if only decoding can measure the duration.

        Raise AUDIO_TOO_LONG if decoded samples confirm a duration beyond the limit.
        """
        tail_start = min(self.declared_seconds - 1, limits.MAX_AUDIO_SECONDS)
        if self.declared_seconds <= 0 or not self.seek_to(tail_start):
            return 0
        end, expected_start = 0.0, None
        for packet in self.read_packets():
            if packet.pts is None:
                continue
            start = self.convert_timestamp(packet.pts)
            if expected_start is not None and abs(start - expected_start) > MAX_GAP_SECONDS:
                return 0
            end = self.convert_timestamp(packet.pts + (packet.duration or 0))
            expected_start = end if packet.duration else None
            if end > limits.MAX_AUDIO_SECONDS:
                if self.has_continuous_audio(limits.MAX_AUDIO_SECONDS):
                    validate_duration(end)
                return 0
        return end

    def has_continuous_audio(self, seconds: float) -> bool:
        """Return whether decoded samples match the timestamps at probes across `seconds`."""
        for index in range(PROBE_COUNT):
            target = (index + 0.5) / PROBE_COUNT * (seconds - PROBE_SECONDS)
            implied_starts, decoded_seconds = [], 0.0
            for frame in self.decode_frames(target):
                if frame.pts is None:
                    return False
                # The start time that this frame implies, if no timestamp has jumped.
                implied_starts.append(self.convert_timestamp(frame.pts) - decoded_seconds)
                decoded_seconds += frame.samples / frame.sample_rate
                if decoded_seconds >= PROBE_SECONDS:
                    break
            else:
                return False
            if abs(implied_starts[0] - target) > MAX_SEEK_ERROR_SECONDS:
                return False
            if max(implied_starts) - min(implied_starts) > MAX_GAP_SECONDS:
                return False
        return True

    def convert_timestamp(self, timestamp: int) -> float:
        return (timestamp - self._start_timestamp) * self._time_base

    def read_packets(self) -> Iterator[av.Packet[Any]]:
        error_count = 0
        while error_count < MAX_CONSECUTIVE_ERRORS:
            try:
                for packet in self.container.demux(self.stream):
                    if packet.size:
                        error_count, self.byte_position = 0, packet.pos or self.byte_position
                        self.packet_size = packet.size
                        yield packet
                return
            except READ_ERRORS:
                error_count += 1
        self.has_read_failed = True

    def decode_frames(self, start: float = 0) -> Iterator[av.AudioFrame]:
        """Decode from WARM_UP_SECONDS before `start`; if it is 0, from the current position."""
        seek_target = start - WARM_UP_SECONDS
        if start and not self.seek_to(seek_target):
            return
        decode = self.codec.decode
        is_before_target, is_mp4 = bool(start), "mp4" in self.container.format.name
        for packet in self.read_packets():
            # A seek may end seconds before its target.
            if is_before_target and packet.pts is not None and packet.duration:
                packet_end = self.convert_timestamp(packet.pts + packet.duration)
                is_before_target = packet_end < seek_target
                if is_before_target:
                    continue
            if is_mp4:
                _keep_end_padding(packet)
            try:
                yield from decode(packet)
            except READ_ERRORS:
                continue
        with suppress(*READ_ERRORS):
            yield from decode(None)

    def seek_to(self, seconds: float) -> bool:
        timestamp = self._start_timestamp + int(max(seconds, 0) / self._time_base)
        try:
            self.container.seek(timestamp, stream=self.stream)
        except READ_ERRORS:
            return False
        return True


def _keep_end_padding(packet: av.Packet[Any]) -> None:
    """Stop FFmpeg from trimming an MP4's end padding, which the feature ids are defined with.

    The side data holds two 32-bit sample counts, to skip at the start and at the end.
    """
    if packet.has_sidedata("skip_samples"):
        skip_counts = packet.get_sidedata("skip_samples")
        skip_counts.update(bytes(skip_counts)[:4].ljust(skip_counts.data_size, b"\0"))
        packet.set_sidedata(skip_counts)


def validate_duration(seconds: float) -> None:
    if seconds > limits.MAX_AUDIO_SECONDS:
        hours = limits.MAX_AUDIO_SECONDS / 3600
        raise TimbrelError(Reason.AUDIO_TOO_LONG, f"The audio is longer than {hours:g} hours.")


@contextmanager
def open_audio(path: Path, byte_range: range | None = None) -> Iterator[AudioFile]:
    """Open `byte_range` of the file. By default, that is everything but its tag blocks.

    FFmpeg would read some blocks as audio, and shifts an MP3's samples by an iTunSMPB comment.
    """
    with open_audio_file(path) as file:
        if not file.peek(1):
            raise TimbrelError(Reason.AUDIO_EMPTY, "The audio file is empty (0 bytes).")
        if byte_range is None:
            byte_range = read_layout(file).container_range
        with _open_container(file, byte_range) as container:
            yield AudioFile(container, byte_range)


def iterate_chained_streams(path: Path, byte_range: range | None = None) -> Iterator[AudioFile]:
    """Yield a file's streams, to be read in order. Only chained Ogg has more than one.

    FFmpeg stops where such a chain changes rate or channels, so the remainder is reopened.
    """
    with open_audio(path, byte_range) as audio:
        yield audio
    with suppress(TimbrelError):
        while audio.has_read_failed and audio.container.format.name == "ogg":
            offset, end = audio.byte_range.start + audio.byte_position + 1, audio.byte_range.stop
            with open_audio_file(path) as file, mmap(file.fileno(), 0, access=ACCESS_READ) as data:
                start = data.find(OGG_FIRST_PAGE, offset, end)
            if start < 0:
                return
            with open_audio(path, range(start, end)) as audio:
                yield audio


def _open_container(file: BinaryIO, byte_range: range) -> InputContainer:
    def open_demuxer(format_name: str | None) -> InputContainer:
        source = FileRangeReader(file, byte_range)
        return av.open(source, "r", format_name, container_options=CONTAINER_OPTIONS)

    with suppress(*READ_ERRORS):
        return open_demuxer(None)
    # FLAC that was captured from the middle of a stream has no signature to find.
    with suppress(*READ_ERRORS):
        container = open_demuxer("flac")
        if container.streams.audio[0].codec_context.sample_rate:
            return container
        container.close()
    raise TimbrelError(Reason.NOT_AUDIO, "The file is not audio in a supported format.")
