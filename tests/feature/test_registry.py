import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import timbrel
from tests.support.audio import synthesise_music, write_audio
from tests.support.features import SETTINGS
from tests.support.processes import make_environment, run_timbrel, run_timbrel_json
from timbrel.common.core import feature_ids as ids
from timbrel.common.core.options import Preset
from timbrel.feature import analysis, extractor
from timbrel.feature.extractors.musicnn import weights
from timbrel.feature.registry import (
    build_extractors,
    list_audio_feature_ids,
    list_training_feature_ids,
)

PEAK_MODULE = """
from timbrel.feature.extractor import FeatureExtractor, average_rows
from timbrel.feature.spectrum import PATCH_MEL, PATCH_SPEC

class PeakExtractor(FeatureExtractor):
    feature_ids = training_feature_ids = ("peak-1",)
    excerpt_spec = PATCH_SPEC

    def __init__(self, settings):
        pass

    def extract_features(self, excerpts, feature_ids):
        return {"peak-1": average_rows(excerpts.get_log_mel(PATCH_MEL).max(axis=1))}
"""


def test_registry_keeps_the_stored_column_order():
    network_ids = [ids.POOLED, ids.EMBEDDING, ids.MSD_TAGS]
    spectral_ids = [ids.TIMBRE, ids.CHARACTER]
    assert [
        *spectral_ids,
        *network_ids,
        ids.MTT_TAGS,
        ids.YAMNET_EMBEDDING,
        ids.YAMNET_TAGS,
        ids.DURATION,
        ids.TEMPO,
        ids.KEY,
    ] == list_audio_feature_ids(SETTINGS)
    assert list_training_feature_ids(SETTINGS, Preset.BEST) == [
        *network_ids,
        *spectral_ids,
        ids.YAMNET_EMBEDDING,
    ]
    assert list_training_feature_ids(SETTINGS, Preset.PAPER) == [ids.TIMBRE]
    extractors = build_extractors(SETTINGS)
    tag_names = [item for instance in extractors for item in instance.tag_names.items()]
    assert tag_names == list(ids.TAG_NAMES.items())


def test_registry_imports_no_decoder_or_network():
    script = (
        "import sys\n"
        "from timbrel.common.core.settings import Settings\n"
        "from timbrel.feature.registry import list_audio_feature_ids\n"
        "list_audio_feature_ids(Settings())\n"
        "print(*sys.modules)"
    )
    modules = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "timbrel.feature.extractors.timbre" in modules
    assert not modules & {
        "av",
        "librosa",
        "onnxruntime",
        "ai_edge_litert",
        "requests",
        weights.Network.__module__,
    }


def test_analyse_file_shares_intermediates_and_runs_only_requested_networks(tmp_path, monkeypatch):
    path = write_audio(tmp_path / "a.wav", synthesise_music(3))
    spies = {
        "read_song_audio": analysis,
        "compute_log_mel": extractor,
        "load_network": weights,
    }
    for name, module in spies.items():
        monkeypatch.setattr(module, name, Mock(wraps=getattr(module, name)))
    feature_ids = [ids.TIMBRE, ids.CHARACTER, ids.POOLED, ids.EMBEDDING]
    assert list(analysis.analyse_file(path, feature_ids, SETTINGS)) == feature_ids
    assert [getattr(module, name).call_count for name, module in spies.items()] == [1, 1, 1]


def test_registry_adds_an_extractor_with_one_module_and_one_entry(tmp_path, music):
    package = shutil.copytree(Path(timbrel.__file__).parent, tmp_path / "src" / "timbrel")
    (package / "feature" / "extractors" / "peak.py").write_text(PEAK_MODULE)
    with (package / "feature" / "registry.py").open("a") as registry:
        registry.write("from timbrel.feature.extractors.peak import PeakExtractor\n")
        registry.write("EXTRACTOR_FACTORIES += (PeakExtractor,)\n")
    env = make_environment(home=tmp_path / "home", workers=1) | {"PYTHONPATH": str(package.parent)}

    run_timbrel("add", music, env=env)
    (model,) = run_timbrel_json("train", env=env)
    assert model["feature_id"].endswith("peak-1")
    (response,) = run_timbrel_json("recommend", music.parent / "metal-1.wav", env=env)
    assert response["attributes"][0]["tags"][0]["name"] == "metal"
