"""The pretrained encoders, with the pinned hash of each file."""

from dataclasses import dataclass

from timbrel.common.core.errors import Reason, TimbrelError


@dataclass(frozen=True)
class EncoderFile:
    """`source` is an HTTP URL or a pip requirement."""

    name: str
    source: str
    byte_count: int
    sha256: str


@dataclass(frozen=True)
class Encoder:
    name: str
    purpose: str
    author: str
    licence: str
    files: tuple[EncoderFile, ...]
    # The modules that run it.
    runtime_modules: tuple[str, ...] = ()
    # Paths in the cache or weights directory, any of which replaces `files`.
    substitute_paths: tuple[str, ...] = ()

    @property
    def byte_count(self) -> int:
        return sum(file.byte_count for file in self.files)

    def format_size(self) -> str:
        return f"{self.byte_count / 1e6:.0f} MB"


HUGGING_FACE_URL = "https://huggingface.co"
_MINILM_URL = (
    f"{HUGGING_FACE_URL}/Xenova/all-MiniLM-L6-v2/resolve/751bff37182d3f1213fa05d7196b954e230abad9"
)
# The name of musicnn's converted weights in the cache. Change it with `fold_checkpoint`.
MUSICNN_CACHE_NAME = "musicnn-1"

MUSICNN = Encoder(
    name="musicnn",
    purpose="Audio: genres, moods, eras and voices",
    author="Jordi Pons and Xavier Serra",
    licence="ISC",
    files=(
        EncoderFile(
            "musicnn-0.1.0-py3-none-any.whl",
            "musicnn==0.1.0",
            29_292_476,
            "f38a4890c648c1ddbb141c5d96d2b0a8cfcd36746002d896989f7b88beb65cfa",
        ),
    ),
    substitute_paths=(MUSICNN_CACHE_NAME, "MSD_musicnn", "musicnn/MSD_musicnn"),
)
YAMNET = Encoder(
    name="yamnet",
    purpose="Audio: instruments, genres and speech",
    author="Google",
    licence="Apache-2.0",
    files=(
        EncoderFile(
            "yamnet.tflite",
            "https://raw.githubusercontent.com/tensorflow/tflite-support/"
            "dd3362ea685bb7ab1f7268c81ec567d3b720ae57/tensorflow_lite_support/cc/test/testdata/"
            "task/audio/yamnet_audio_classifier_with_metadata.tflite",
            4_126_810,
            "10c95ea3eb9a7bb4cb8bddf6feb023250381008177ac162ce169694d05c317de",
        ),
    ),
    runtime_modules=("ai_edge_litert.interpreter",),
)
MINILM = Encoder(
    name="minilm",
    purpose="Text: tags that the lexicon lacks",
    author="Sentence Transformers",
    licence="Apache-2.0",
    files=(
        EncoderFile(
            "model.onnx",
            f"{_MINILM_URL}/onnx/model.onnx",
            90_387_606,
            "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e",
        ),
        EncoderFile(
            "tokenizer.json",
            f"{_MINILM_URL}/tokenizer.json",
            711_661,
            "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
        ),
    ),
    runtime_modules=("onnxruntime", "tokenizers"),
)
ENCODERS = {encoder.name: encoder for encoder in (MUSICNN, YAMNET, MINILM)}


def get_encoder(name: str) -> Encoder:
    if name not in ENCODERS:
        message = f"There is no encoder {name!r}. The encoders are {', '.join(ENCODERS)}."
        raise TimbrelError(Reason.BAD_REQUEST, message)
    return ENCODERS[name]
