from tests.support.catalogues import add_songs, make_toy_songs
from tests.support.errors import assert_raises_reason
from timbrel import Reason
from timbrel.client.jobs import parse_job_result
from timbrel.v1.job_pb2 import Error, Job


def test_parse_job_result_keeps_the_message_of_an_unknown_reason():
    job = Job(state="failed", error=Error(reason="FROM_A_LATER_RELEASE", message="The cause."))
    with assert_raises_reason(Reason.INTERNAL, "The cause."):
        parse_job_result(job)


def test_train_rejects_an_unknown_index_before_it_starts_a_job(client, tmp_path):
    add_songs(client, tmp_path, make_toy_songs(4))
    with assert_raises_reason(Reason.BAD_REQUEST, "index must be one of auto, exact, annoy, ivf"):
        client.train(index="hnsw")
    assert [job.kind for job in client.jobs()] == ["add"]
