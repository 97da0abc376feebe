import subprocess
import sys

import pytest
from threadpoolctl import threadpool_info

from tests.support.catalogues import add_songs, make_toy_songs
from timbrel.jobs import evaluate, train


def test_handlers_and_catalog_import_no_heavy_library():
    script = "import sys, timbrel.catalog.server, timbrel.jobs.handlers; print(*sys.modules)"
    module_names = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"scipy", "sklearn", "numba", "librosa", "onnxruntime"} & set(module_names) == set()


@pytest.mark.parametrize(
    ("module", "function_name", "method_name"),
    [(train, "build_model", "train"), (evaluate, "evaluate_dataset", "evaluate")],
)
def test_handler_runs_with_one_blas_thread(
    client, tmp_path, monkeypatch, module, function_name, method_name
):
    function, thread_counts = getattr(module, function_name), set()

    def record_thread_counts(*arguments):
        thread_counts.update(pool["num_threads"] for pool in threadpool_info())
        return function(*arguments)

    monkeypatch.setattr(module, function_name, record_thread_counts)
    add_songs(client, tmp_path, make_toy_songs(60))
    getattr(client, method_name)("paper")
    assert thread_counts == {1}
