"""YAMNet, against LiteRT's interpreter on the unmodified file, and on real audio."""

import subprocess
import sys
import zipfile

import numpy as np
import pytest

from tests.support.audio import synthesise_music, write_audio
from tests.support.features import SETTINGS
from timbrel.audio.excerpts import read_song_audio
from timbrel.common.core.feature_ids import TAG_NAMES, YAMNET_EMBEDDING, YAMNET_TAGS
from timbrel.feature.analysis import analyse_file
from timbrel.feature.spectrum import PATCH_SPEC

pytestmark = pytest.mark.usefixtures("yamnet_path")


def test_tag_names_are_the_model_files_labels(yamnet_path):
    labels = zipfile.Path(yamnet_path, "yamnet_label_list.txt")
    with labels.root:
        assert tuple(labels.read_text().splitlines()) == TAG_NAMES[YAMNET_TAGS]


def test_extract_features_matches_the_interpreter(tmp_path, yamnet_path):
    from ai_edge_litert.interpreter import Interpreter

    path = write_audio(tmp_path / "a.wav", synthesise_music(7))
    actual = analyse_file(path, [YAMNET_EMBEDDING, YAMNET_TAGS], SETTINGS)

    with pytest.warns(UserWarning, match="experimental_preserve_all_tensors"):
        interpreter = Interpreter(str(yamnet_path), experimental_preserve_all_tensors=True)
    interpreter.allocate_tensors()
    tensors = {tensor["name"]: tensor for tensor in interpreter.get_tensor_details()}
    embedding_tensor = tensors["tower0/network/layer28/reduce_mean"]
    scale, zero_point = embedding_tensor["quantization"]
    embeddings, probabilities = [], []
    for excerpt in read_song_audio(path, PATCH_SPEC).excerpts:
        for window in np.split(excerpt[: 3 * 15_600], 3):
            interpreter.set_tensor(tensors["waveform_binary"]["index"], window)
            interpreter.invoke()
            embeddings.append(interpreter.get_tensor(embedding_tensor["index"]).ravel())
            output_index = interpreter.get_output_details()[0]["index"]
            probabilities.append(interpreter.get_tensor(output_index)[0])

    expected_embedding = np.sqrt(scale * (np.mean(embeddings, axis=0) - zero_point))
    np.testing.assert_allclose(actual[YAMNET_EMBEDDING], expected_embedding, atol=1e-5)
    # The file rounds a logit by up to 0.174, which moves a probability by up to 0.044.
    np.testing.assert_allclose(actual[YAMNET_TAGS], np.mean(probabilities, axis=0), atol=0.048)
    assert (actual[YAMNET_TAGS] > 0).all()
    assert {vector.dtype for vector in actual.values()} == {np.dtype(np.float32)}


def test_extract_features_distinguishes_speech_from_music(shared_data):
    def get_top_class(path):
        probabilities = analyse_file(path, [YAMNET_TAGS], SETTINGS)[YAMNET_TAGS]
        return TAG_NAMES[YAMNET_TAGS][probabilities.argmax()]

    assert {get_top_class(path) for path in (shared_data / "speech/audio").iterdir()} == {"Speech"}
    assert get_top_class(shared_data / "tracks/matt-s-blues.mp3") == "Music"


def test_network_prints_nothing_and_restores_stderr(yamnet_path):
    """In a new process, since LiteRT prints its notice only once."""
    script = (
        "import os, pathlib, sys, numpy\n"
        "from timbrel.feature.extractors.yamnet.network import Network\n"
        "Network(pathlib.Path(sys.argv[1]))(numpy.zeros((1, 15_600), 'float32'))\n"
        "os.write(2, b'restored')"
    )
    command = [sys.executable, "-c", script, yamnet_path]
    assert subprocess.check_output(command, stderr=subprocess.STDOUT) == b"restored"
