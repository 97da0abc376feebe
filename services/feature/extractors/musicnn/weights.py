"""musicnn's weights: converted once from its authors' checkpoints, then read from the cache."""

import hashlib
import zipfile
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from timbrel.common.core.arrays import Arrays
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.settings import Settings
from timbrel.feature.cache import load_cached_arrays
from timbrel.feature.extractors.musicnn.checkpoint import Checkpoint, fold_checkpoint
from timbrel.feature.extractors.musicnn.network import Network
from timbrel.model.encoders import fetch_encoder_files
from timbrel.model.encoders.registry import MUSICNN, MUSICNN_CACHE_NAME

CHECKPOINT_SHA256 = {
    "MSD": "8579734ee6388f799ed0def4bbd0d1fdcbeaf213ef2a9dc860917bd76a303de6",
    "MTT": "041f3935e981a65cea739842d30c188d3a7d2adf4410955c8668eb3de4a5acab",
}


@cache
def load_network(name: str, settings: Settings) -> Network:
    """Return the network "MSD" or "MTT"."""
    weights = load_weights(settings).items()
    return Network({key.partition("/")[2]: array for key, array in weights if key.startswith(name)})


def load_weights(settings: Settings) -> Arrays:
    """Return both networks' arrays, keyed `network/layer.part`, filling the cache if needed."""
    return load_cached_arrays(settings.cache, MUSICNN_CACHE_NAME, partial(_build_weights, settings))


def _build_weights(settings: Settings) -> Arrays:
    for directory in ("musicnn", "") if settings.weights else ():
        if Path(settings.weights, directory, "MSD_musicnn").exists():
            return _fold_checkpoints(Path(settings.weights, directory))
    (wheel_path,) = fetch_encoder_files(MUSICNN.name, settings).values()
    with zipfile.ZipFile(wheel_path) as wheel:
        return _fold_checkpoints(zipfile.Path(wheel, "musicnn/"))


def _fold_checkpoints(directory: Path | zipfile.Path) -> Arrays:
    return {
        f"{name}/{key}": array
        for name in CHECKPOINT_SHA256
        for key, array in fold_checkpoint(_read_checkpoint(directory, name)).items()
    }


def _read_checkpoint(directory: Path | zipfile.Path, name: str) -> Checkpoint:
    content = b""
    with suppress(OSError):
        content = (directory / f"{name}_musicnn/.data-00000-of-00001").read_bytes()
    if hashlib.sha256(content).hexdigest() != CHECKPOINT_SHA256[name]:
        raise TimbrelError(
            Reason.ENCODER_UNAVAILABLE,
            f"The encoder musicnn is unavailable: {name}_musicnn in TIMBREL_WEIGHTS is missing or "
            "has the wrong SHA-256 hash. Replace both checkpoint directories, or remove them.",
        )
    return Checkpoint(content)
