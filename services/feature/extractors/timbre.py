"""The paper's 64 features (section 3.3.2), from one pass over the spectrum."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from timbrel.common.core.arrays import Array, Arrays
from timbrel.common.core.feature_ids import TIMBRE
from timbrel.common.core.settings import Settings
from timbrel.feature.extractor import Excerpts, FeatureExtractor
from timbrel.feature.spectrum import PATCH_SPEC, MelSpec

MEL = MelSpec(sample_rate=16_000, fft_size=512, hop_length=512, band_count=40)
MFCC_COUNT = 13
ROLLOFF_FRACTION = 0.85
TEXTURE_FRAMES = 40
# Above the noise that a lossy codec leaves in an empty band.
POWER_FLOOR = 1e-6

_BIN_HERTZ = np.fft.rfftfreq(MEL.fft_size, 1 / MEL.sample_rate).astype(np.float32)
# The first columns of the orthonormal DCT-II.
_DCT = np.cos(
    np.pi / MEL.band_count * np.outer(np.arange(MEL.band_count) + 0.5, np.arange(MFCC_COUNT))
)
_DCT = (_DCT / np.linalg.norm(_DCT, axis=0)).astype(np.float32)


class TimbreExtractor(FeatureExtractor):
    feature_ids = training_feature_ids = (TIMBRE,)
    excerpt_spec = PATCH_SPEC

    def __init__(self, settings: Settings) -> None:
        self._cache_directory = settings.cache

    def prepare_cache(self) -> None:
        MEL.load_filter_bank(self._cache_directory)

    def extract_features(self, excerpts: Excerpts, feature_ids: Sequence[str]) -> Arrays:
        filter_bank = MEL.load_filter_bank(self._cache_directory)
        return {TIMBRE: extract_timbre_features(excerpts.samples, filter_bank)}


def extract_timbre_features(excerpts: Array, filter_bank: Array) -> Array:
    """Summarise (excerpts, samples) as 64 values.

    Each frame feature has a mean and a deviation over a sliding window. The result is the mean
    of those 32 over all windows, then their deviation.
    """
    frames = compute_frame_features(excerpts, filter_bank).astype(np.float64)
    windows = _build_window_matrix(frames.shape[1])
    means = windows @ frames
    deviations = np.sqrt(np.maximum(windows @ frames**2 - means**2, 0))
    textures = np.concatenate([means, deviations], axis=-1).reshape(-1, 2 * frames.shape[-1])
    return np.concatenate([textures.mean(axis=0), textures.std(axis=0)], dtype=np.float32)


def compute_frame_features(excerpts: Array, filter_bank: Array) -> Array:
    """Return (excerpts, frames - 1, 16): centroid, rolloff, flux and MFCCs.

    Flux is the mean rise in decibels of the mel bands, so the first frame has none and is omitted.
    """
    magnitudes = MEL.compute_magnitudes(excerpts)
    cumulative = magnitudes.cumsum(axis=-1)
    total = cumulative[..., -1]
    centroid = magnitudes @ _BIN_HERTZ / np.maximum(total, np.finfo(np.float32).tiny)
    rolloff = _BIN_HERTZ[(cumulative >= ROLLOFF_FRACTION * total[..., None]).argmax(axis=-1)]
    decibels = 10 * np.log10(np.maximum(magnitudes**2 @ filter_bank, POWER_FLOOR))
    flux = np.maximum(np.diff(decibels, axis=1), 0).mean(axis=-1)
    return np.dstack([centroid[:, 1:], rolloff[:, 1:], flux, decibels[:, 1:] @ _DCT])


@cache
def _build_window_matrix(frame_count: int) -> Array:
    """Return the matrix (windows, frames) whose rows each average one window."""
    lag = np.arange(frame_count) - np.arange(frame_count - TEXTURE_FRAMES + 1)[:, None]
    return ((lag >= 0) & (lag < TEXTURE_FRAMES)) / TEXTURE_FRAMES
