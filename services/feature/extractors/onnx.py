"""A user's ONNX encoder, configured by the description file that docs/encoders.md specifies."""

import hashlib
import tomllib
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta

from timbrel.audio.excerpt_spec import ExcerptSpec
from timbrel.common.core import limits
from timbrel.common.core.arrays import Array, Arrays
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.settings import Settings
from timbrel.feature.extractor import Excerpts, FeatureExtractor, average_rows
from timbrel.feature.spectrum import MelSpec


class _Description(msgspec.Struct, tag_field="input", forbid_unknown_fields=True):
    """The field names are the file's public keys."""

    id: Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,39}\Z")]
    file: str
    input_name: str
    output_name: str
    sample_rate: Annotated[int, Meta(ge=1, le=192_000)]


class WaveformDescription(_Description, tag="waveform"):
    patch_samples: Annotated[int, Meta(ge=1, le=2_000_000)]


class LogMelDescription(_Description, tag="log-mel"):
    patch_frames: Annotated[int, Meta(ge=1, le=10_000)]
    fft_size: Annotated[int, Meta(ge=1, le=16_384)]
    hop: Annotated[int, Meta(ge=1, le=16_384)]
    mel_bands: Annotated[int, Meta(ge=1, le=512)]


class OnnxExtractor(FeatureExtractor):
    is_main_encoder = True

    def __init__(self, description_path: Path, cache_directory: str) -> None:
        try:
            fields = tomllib.loads(description_path.read_text("utf-8-sig"))
            description = msgspec.convert(fields, WaveformDescription | LogMelDescription)
            self._model_path = description_path.parent / fields.pop("file")
            with self._model_path.open("rb") as model_file:
                digest = hashlib.file_digest(model_file, "sha256")
        except (OSError, ValueError, msgspec.ValidationError) as error:
            cause = str(error).replace("`$.", "`")
            message = f"The encoder description in TIMBREL_ENCODER cannot be used: {cause}"
            raise TimbrelError(Reason.BAD_SETTING, message) from error
        # The feature id is stored, so the hashed bytes must not change.
        digest.update(repr(sorted(fields.items())).encode())
        self.feature_id = f"{description.id}-{digest.hexdigest()[:12]}"
        self.feature_ids = self.training_feature_ids = (self.feature_id,)
        self._description, self._cache_directory = description, cache_directory
        self._mel_spec = None
        if isinstance(description, LogMelDescription):
            self._mel_spec = MelSpec(
                description.sample_rate,
                description.fft_size,
                description.hop,
                description.mel_bands,
            )
            self.excerpt_spec = self._mel_spec.build_excerpt_spec(description.patch_frames)
        else:
            self.excerpt_spec = ExcerptSpec(description.sample_rate, description.patch_samples)

    def prepare_cache(self) -> None:
        if self._mel_spec:
            self._mel_spec.load_filter_bank(self._cache_directory)

    def extract_features(self, excerpts: Excerpts, feature_ids: Sequence[str]) -> Arrays:
        patches = excerpts.get_log_mel(self._mel_spec) if self._mel_spec else excerpts.samples
        try:
            # One at a time, since many models are exported with a fixed batch size of 1.
            rows = np.stack([self._encode_patch(patch) for patch in patches])
        except ModuleNotFoundError as error:
            message = (
                "TIMBREL_ENCODER requires onnxruntime, which is not installed. "
                "It has no build for Python 3.15: install Timbrel with Python 3.14."
            )
            raise TimbrelError(Reason.ENCODER_UNAVAILABLE, message) from error
        except Exception as error:  # onnxruntime's errors have no narrower base class.
            message = f"The encoder {self.feature_id} does not run as described: {error}"
            raise TimbrelError(Reason.ENCODER_UNAVAILABLE, message) from error
        if rows.shape[1] > limits.MAX_DIMENSIONS or not np.isfinite(rows).all():
            raise TimbrelError(
                Reason.BAD_VECTOR,
                f"The encoder {self.feature_id} must return at most {limits.MAX_DIMENSIONS} "
                "values, all finite.",
            )
        return {self.feature_id: average_rows(rows)}

    def _encode_patch(self, patch: Array) -> Array:
        """Return the model's output, averaged over every axis but the last."""
        inputs = {self._description.input_name: patch[None]}
        (output,) = self._session.run([self._description.output_name], inputs)
        row: Array = output.reshape(-1, output.shape[-1]).mean(axis=0)
        return row

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        # From bytes, so that no weights come from external files, which the feature id omits.
        return onnxruntime.InferenceSession(
            self._model_path.read_bytes(), options, providers=["CPUExecutionProvider"]
        )


@cache
def load_onnx_extractor(settings: Settings) -> OnnxExtractor | None:
    """Return the encoder that `settings.encoder` describes, or None if that is empty."""
    return OnnxExtractor(Path(settings.encoder), settings.cache) if settings.encoder else None
