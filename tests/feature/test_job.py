import os
import time
from functools import partial

import numpy as np

from tests.support.audio import synthesise_music, write_audio
from tests.support.encoders import remove_yamnet
from tests.support.errors import assert_raises_reason
from tests.support.features import SETTINGS
from timbrel import Reason
from timbrel.common.core.arrays import decode_json_array
from timbrel.common.core.feature_ids import TIMBRE, YAMNET_TAGS
from timbrel.common.core.progress import ignore_progress
from timbrel.common.mapreduce.job import Job
from timbrel.common.runtime.process_pool import ProcessPool
from timbrel.feature import job
from timbrel.feature.isolation import run_in_subprocess


def decode_or_abort(path, context):
    if path.name == "crash":
        os.abort()
    return {"length": np.array(len(path.name))}


def test_run_on_audio_fails_only_the_file_that_crashes(runner):
    crashing_job = Job("analyse", partial(job._map_songs, decode_or_abort))
    results = dict(
        job.run_on_audio(crashing_job, [b"a", b"crash", b"ccc"], {}, runner, ignore_progress)
    )
    assert results[1].reason == Reason.DECODER_FAILED
    assert (results[0]["length"], results[2]["length"]) == (1, 3)


def test_run_in_subprocess_times_out():
    with (
        ProcessPool(1) as pool,
        assert_raises_reason(Reason.DECODER_FAILED, "took more than 0.2 s"),
    ):
        run_in_subprocess(pool, time.sleep, 600, timeout=0.2)


def test_run_on_audio_reports_the_encoder_that_a_worker_lacks(tmp_path, runner):
    address = os.fsencode(write_audio(tmp_path / "a.wav", synthesise_music(3)))
    context = job.build_analysis_context(remove_yamnet(SETTINGS, tmp_path), [TIMBRE, YAMNET_TAGS])
    ((_, result),) = job.run_on_audio(job.ANALYSE, [address], context, runner, ignore_progress)
    (warning,) = decode_json_array(result.pop(job.WARNINGS_KEY))
    assert "yamnet is unavailable" in warning
    assert list(result) == [TIMBRE]
