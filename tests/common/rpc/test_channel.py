"""A client's recovery from a silent peer, and from a name that did not resolve."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from contextvars import copy_context
from threading import Event

import pytest
from prometheus_client import REGISTRY

from tests.support.dns import DnsServer
from tests.support.errors import assert_raises_reason
from tests.support.fault_proxy import FaultProxy
from tests.support.servers import HOST
from timbrel import Reason, TimbrelError
from timbrel.common.api.methods import list_methods
from timbrel.common.api.services import INDEX
from timbrel.common.core.settings import Settings
from timbrel.common.rpc import channel
from timbrel.common.rpc.access import AccessPolicy
from timbrel.common.rpc.admission import AdmissionController
from timbrel.common.rpc.health import HealthService
from timbrel.common.rpc.remote import connect_service
from timbrel.common.rpc.server import SERVER_OPTIONS, Server
from timbrel.common.runtime.call_context import CallContext, current_call
from timbrel.v1.model_pb2 import LoadRequest, LoadResponse

REQUEST = LoadRequest()


class ScriptedIndex:
    def __init__(self):
        self.started, self.released = Event(), Event()
        for method in list_methods(INDEX.descriptor):
            setattr(self, method.python_name, self._respond)

    def _respond(self, request):
        if request.model == "block":
            self.started.set()
            self.released.wait(60)
        elif request.model:
            raise TimbrelError(Reason(request.model), "Scripted failure.")
        return LoadResponse()


@pytest.fixture
def service():
    return ScriptedIndex()


@pytest.fixture
def port(service):
    settings = Settings()
    admission = AdmissionController(AccessPolicy(settings, HOST))
    health = HealthService([], HOST, None)
    server = Server({INDEX: service}, admission, health, settings, host=HOST, port=0)
    with closing(server):
        yield server.port
        service.released.set()


@contextmanager
def connect_to_index(address):
    with connect_service(
        INDEX, address, Settings(), token="", peer="the index service", is_dependency=True
    ) as index:
        yield index


def get_up_value():
    return REGISTRY.get_sample_value("timbrel_dependency_up", {"dependency": "index"})


def test_channel_replaces_a_silent_connection_within_20_seconds(port):
    with FaultProxy(port) as proxy, connect_to_index(proxy.address) as index:
        index.load(REQUEST)
        proxy.silence_connections()
        start_time = time.monotonic()
        index.load(REQUEST)  # The retry policy resends it on a new connection.
        assert time.monotonic() - start_time < 20
        assert proxy.connection_count == 2


def test_server_allows_the_channels_ping_rate():
    min_interval_ms = dict(SERVER_OPTIONS)["grpc.http2.min_ping_interval_without_data_ms"]
    assert min_interval_ms < channel.CHANNEL_OPTIONS["grpc.keepalive_time_ms"]


def test_channel_does_not_wait_for_the_resolvers_backoff(port, monkeypatch, caplog):
    monkeypatch.setattr(channel, "RENEWAL_SECONDS", 0)
    with DnsServer() as dns, connect_to_index(dns.format_target(port)) as index:
        with assert_raises_reason(Reason.UNAVAILABLE, r"^Could not reach the index service\.$"):
            index.load(REQUEST)
        assert dns.nxdomain_count
        assert get_up_value() == 0
        dns.pod_host = HOST
        index.load(REQUEST)  # The resolver's first backoff is about 1 s.
        assert get_up_value() == 1
    (record,) = caplog.records
    assert (record.levelname, record.fields) == ("WARNING", {"dependency": "index"})
    assert "The dependency index failed: UNAVAILABLE" in record.message
    assert "index.test" in record.message


def test_channel_is_renewed_after_a_missed_deadline(port, monkeypatch, caplog):
    monkeypatch.setattr(channel, "RENEWAL_SECONDS", 0)
    with (
        DnsServer() as dns,
        connect_to_index(dns.format_target(port)) as index,
        socket.socket() as stopped_pod,
    ):
        dns.pod_host = "127.0.0.2"
        stopped_pod.bind((dns.pod_host, port))  # Without `listen`, it refuses connections.
        context = copy_context()
        context.run(current_call.set, CallContext(deadline=time.monotonic() + 0.5))
        with assert_raises_reason(Reason.DEADLINE_EXCEEDED):
            context.run(index.load, REQUEST)
        dns.pod_host = None
        # Only a new channel has forgotten the old address, so only it gets the name's failure.
        with assert_raises_reason(Reason.UNAVAILABLE):
            index.load(REQUEST)
        assert "index.test" in caplog.records[-1].message


def test_channel_renewal_does_not_cancel_a_call_in_progress(port, service, monkeypatch):
    monkeypatch.setattr(channel, "RENEWAL_SECONDS", 0)
    monkeypatch.setitem(channel.RETRY_POLICY, "maxAttempts", 2)
    with connect_to_index(f"{HOST}:{port}") as index, ThreadPoolExecutor() as executor:
        future = executor.submit(index.load, LoadRequest(model="block"))
        assert service.started.wait(60)
        with assert_raises_reason(Reason.UNAVAILABLE):
            index.load(LoadRequest(model=Reason.UNAVAILABLE))
        index.load(REQUEST)
        service.released.set()
        assert future.result() == LoadResponse()


@pytest.mark.parametrize(
    ("reason", "expected_up"), [(Reason.CORRUPT_DATA, 0), (Reason.MODEL_NOT_FOUND, 1)]
)
def test_connect_service_reports_only_the_peers_faults(port, caplog, reason, expected_up):
    with connect_to_index(f"{HOST}:{port}") as index, assert_raises_reason(reason):
        index.load(LoadRequest(model=reason))
    assert get_up_value() == expected_up
    assert ("index failed: DATA_LOSS: Scripted failure." in caplog.text) == (not expected_up)
