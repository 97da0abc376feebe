"""The server behaviour that load generators such as ghz depend on."""

from contextlib import closing

import grpc
import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

from tests.support.servers import HOST
from timbrel.common.api.services import SERVICES
from timbrel.common.core.settings import Settings
from timbrel.common.rpc.access import AccessPolicy
from timbrel.common.rpc.admission import AdmissionController
from timbrel.common.rpc.backlog import MARKER_PATH
from timbrel.common.rpc.health import HealthService
from timbrel.common.rpc.server import MAX_PENDING_CALLS, Server
from timbrel.v1.recommend_pb2 import RecommendResponse


class CpuBoundRecommendService:
    def recommend(self, request):
        sum(range(100_000))  # Holds the GIL, as real handlers do.
        return RecommendResponse()

    def __getattr__(self, method_name):
        return self.recommend


@pytest.fixture
def channel():
    settings, services = Settings(), {SERVICES["recommend"]: CpuBoundRecommendService()}
    admission, health = (
        AdmissionController(AccessPolicy(settings, HOST)),
        HealthService([], HOST, None),
    )
    with (
        closing(Server(services, admission, health, settings, host=HOST, port=0)) as server,
        grpc.insecure_channel(f"{HOST}:{server.port}") as channel,
    ):
        yield channel


def query_reflection(channel, symbol):
    request = reflection_pb2.ServerReflectionRequest(file_containing_symbol=symbol)
    stub = reflection_pb2_grpc.ServerReflectionStub(channel)
    (response,) = stub.ServerReflectionInfo(iter([request]))
    return response


@pytest.mark.parametrize(
    "symbol", ["RecommendService.Recommend", "RecommendService", "RecommendRequest"]
)
def test_reflection_finds_methods_services_and_messages(channel, symbol):
    files = query_reflection(
        channel, f"timbrel.v1.{symbol}"
    ).file_descriptor_response.file_descriptor_proto
    assert FileDescriptorProto.FromString(files[0]).name == "timbrel/v1/recommend.proto"


@pytest.mark.parametrize("symbol", ["timbrel.v1.RecommendService.Absent", ""])
def test_reflection_returns_not_found_for_an_unknown_symbol(channel, symbol):
    assert (
        query_reflection(channel, symbol).error_response.error_code
        == grpc.StatusCode.NOT_FOUND.value[0]
    )


def test_server_answers_a_backlog_marker_without_a_token():
    settings = Settings(read_token="a-token-for-this-test")
    admission = AdmissionController(AccessPolicy(settings, HOST))
    server = Server({}, admission, HealthService([], HOST, None), settings, host=HOST, port=0)
    with closing(server), grpc.insecure_channel(f"{HOST}:{server.port}") as channel:
        assert channel.unary_unary(MARKER_PATH).future(b"").code() == grpc.StatusCode.UNIMPLEMENTED


def test_server_rejects_a_flood_as_resource_exhausted(channel):
    call = channel.unary_unary("/timbrel.v1.RecommendService/Recommend")
    call(b"")
    futures = [call.future(b"") for _ in range(MAX_PENDING_CALLS - 1)]
    codes = {future.code() for future in futures}
    assert codes == {grpc.StatusCode.OK, grpc.StatusCode.RESOURCE_EXHAUSTED}
