"""Small audio files for tests: synthetic music, written with PyAV."""

import struct
from itertools import cycle

import av
import numpy as np

# suffix: (container, codec)
FORMATS = {
    ".aac": ("adts", "aac"),
    ".aiff": ("aiff", "pcm_s16be"),
    ".flac": ("flac", "flac"),
    ".m4a": ("ipod", "aac"),
    ".mp3": ("mp3", "libmp3lame"),
    ".mp4": ("mp4", "aac"),
    ".ogg": ("ogg", "vorbis"),
    ".opus": ("ogg", "libopus"),
    ".wav": ("wav", "pcm_s16le"),
    ".webm": ("webm", "libopus"),
    ".wma": ("asf", "wmav2"),
    ".wv": ("wv", "wavpack"),
}
LAYOUTS = {1: "mono", 2: "stereo", 3: "3.0", 4: "quad", 5: "5.0", 6: "5.1", 7: "6.1", 8: "7.1"}


def synthesise_music(seconds, *, seed=0, rate=16_000):
    """Return plucked notes with a noise burst on each beat. The signal depends only on `seed`."""
    generator = np.random.default_rng(seed)
    beat, root, brightness = generator.uniform([0.18, 110, 0.4], [0.45, 330, 0.9])
    noise_partials = generator.uniform(60, 7000, 150), generator.uniform(0, 2 * np.pi, 150)
    time = np.arange(round(seconds * rate)) / rate
    index, note_time = np.divmod(time, beat)
    steps = generator.choice([0, 2, 4, 7, 9, 12], int(seconds / beat) + 1)
    phase = 2 * np.pi * root * 2 ** (steps[index.astype(int)] / 12) * note_time
    notes = sum(brightness**n * np.sin(n * phase) for n in range(1, 6)) / brightness
    second = np.arange(rate) / rate
    noise = sum(
        np.sin(2 * np.pi * round(f) * second + p) for f, p in zip(*noise_partials, strict=True)
    )
    noise = np.resize(noise, len(time)) * (0.002 + 0.02 * np.exp(-30 * note_time))
    fade = np.minimum(1, np.minimum(note_time, beat - note_time) * 200)
    return (0.2 * (notes * np.exp(-6 * note_time) + noise) * fade).astype(np.float32)


def make_silence(seconds, *, rate=16_000):
    return np.zeros(round(seconds * rate), np.float32)


def write_audio(
    path, samples, *, rate=16_000, codec=None, bit_rate=None, options=None, video=False, **metadata
):
    """Write (samples,) or (channels, samples) in the format of the path's suffix; return the path.

    `options` go to the container. With `video`, a picture is the first stream.
    """
    samples = np.atleast_2d(samples).astype(np.float32)
    layout = LAYOUTS[len(samples)]
    container_name, default_codec = FORMATS[path.suffix]
    with av.open(str(path), "w", container_name, container_options=options or {}) as container:
        container.metadata.update(metadata)
        picture = _add_picture(container) if video else None
        # FFmpeg calls its own Vorbis encoder experimental.
        stream = container.add_stream(
            codec or default_codec, rate, {"strict": "experimental"}, layout=layout
        )
        if stream.codec_context.name == "wavpack":
            stream.codec_context.format = "s16p"  # Its default is 8 bits.
        # PyAV 19's MP3 encoder fails with ENOMEM on this music in stereo from 128 kb/s up.
        channel_bit_rate = min(4 * rate, 56_000 if path.suffix == ".mp3" else 96_000)
        stream.codec_context.bit_rate = bit_rate or channel_bit_rate * len(samples)
        if picture:
            container.mux([*picture.encode(_make_black_frame()), *picture.encode(None)])
        for start in range(0, samples.shape[1], rate):
            packed = samples[:, start : start + rate].T.reshape(1, -1).copy()
            frame = av.AudioFrame.from_ndarray(packed, "flt", layout)
            frame.sample_rate, frame.pts = rate, start
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def write_picture(path):
    """Write an MP4 that has no audio stream; return the path."""
    with av.open(str(path), "w", "mp4") as container:
        picture = _add_picture(container)
        container.mux([*picture.encode(_make_black_frame()), *picture.encode(None)])
    return path


def _add_picture(container):
    return container.add_stream("png", width=16, height=16, pix_fmt="rgb24")


def _make_black_frame():
    return av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8), "rgb24")


def remux_with_timestamps(source, path, convert_seconds):
    """Copy the packets of `source`, mapping each time through `convert_seconds`; return `path`."""
    with av.open(str(source)) as reader, av.open(str(path), "w") as writer:
        stream = writer.add_stream_from_template(reader.streams.audio[0])
        for packet in reader.demux(audio=0):
            if packet.size:
                seconds = convert_seconds(float(packet.pts * packet.time_base))
                packet.pts = packet.dts = round(seconds / packet.time_base)
                packet.stream = stream
                writer.mux(packet)
    return path


def write_old_variable_block_flac(path, samples, block_sizes):
    """Write 16 kHz mono as encoders did before 2007: sample numbers, but no variable-block bit."""
    pcm = (samples * 32767).astype(">i2")
    # STREAMINFO: the rate, 1 channel, 16 bits and the sample count, in 20, 3, 5 and 36 bits.
    stream_format = 16_000 << 44 | 15 << 36 | len(pcm)
    stream_info = struct.pack(">HH6xQ16x", min(block_sizes), max(block_sizes), stream_format)
    content, start = bytearray(b"fLaC\x80" + len(stream_info).to_bytes(3) + stream_info), 0
    for block_size in cycle(block_sizes):
        if not len(block := pcm[start : start + block_size]):
            break
        # The sample number is coded like UTF-8.
        header = b"\xff\xf8\x75\x08" + chr(start).encode(errors="surrogatepass")
        header += (len(block) - 1).to_bytes(2)
        frame = header + _compute_crc(header, 0x107, 8) + b"\x02" + block.tobytes()  # Verbatim.
        content += frame + _compute_crc(frame, 0x18005, 16)
        start += block_size
    path.write_bytes(content)
    return path


def _compute_crc(content, polynomial, bit_count):
    remainder = 0
    for byte in content:
        remainder ^= byte << bit_count - 8
        for _ in range(8):
            remainder <<= 1
            if remainder >> bit_count:
                remainder ^= polynomial
    return remainder.to_bytes(bit_count // 8)
