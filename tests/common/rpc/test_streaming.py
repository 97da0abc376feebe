"""All four kinds of RPC over real sockets, with a service that only this module defines."""

import time
from contextlib import closing
from contextvars import copy_context
from itertools import count, islice
from threading import Event

import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from prometheus_client import REGISTRY

from tests.support.errors import assert_raises_reason
from tests.support.servers import HOST, wait_until
from timbrel import Reason, TimbrelError
from timbrel.common.api.services import ServiceSpec
from timbrel.common.core.settings import Settings
from timbrel.common.rpc import admission, call_queue
from timbrel.common.rpc.access import AccessPolicy
from timbrel.common.rpc.health import HealthService
from timbrel.common.rpc.remote import connect_service
from timbrel.common.rpc.server import Server
from timbrel.common.runtime.call_context import CallContext, current_call

READ_TOKEN, ADMIN_TOKEN = "r" * 16, "a" * 16
TIMEOUT_SECONDS = 60


def build_file_descriptor():
    file = descriptor_pb2.FileDescriptorProto(name="words.proto", package="test", syntax="proto3")
    file.message_type.add(name="Text").field.add(name="text", number=1, type="TYPE_STRING")
    service = file.service.add(name="WordService")
    for name, client_streaming, server_streaming in [
        ("EchoText", False, False),
        ("JoinWords", True, False),
        ("SplitWords", False, True),
        ("EchoWords", True, True),
    ]:
        service.method.add(
            name=name,
            input_type=".test.Text",
            output_type=".test.Text",
            client_streaming=client_streaming,
            server_streaming=server_streaming,
        )
    return descriptor_pool.DescriptorPool().AddSerializedFile(file.SerializeToString())


FILE = build_file_descriptor()
Text = message_factory.GetMessageClass(FILE.message_types_by_name["Text"])


class WordServiceSpec(ServiceSpec):
    descriptor = FILE.services_by_name["WordService"]


SPEC = WordServiceSpec("words", is_public=True)


class WordService:
    """`split_words` yields each word, except for those that name an action."""

    def __init__(self):
        self.stream_started, self.stream_closed = Event(), Event()

    def echo_text(self, request):
        return request

    def join_words(self, requests):
        return Text(text=" ".join(request.text for request in requests))

    def echo_words(self, requests):
        try:
            yield from requests
        finally:
            self.stream_closed.set()

    def split_words(self, request):
        self.stream_started.set()
        try:
            for word in request.text.split():
                match word:
                    case "reject":
                        raise TimbrelError(Reason.SONG_NOT_FOUND, "No such song.")
                    case "crash":
                        raise KeyError("/secret/path")
                    case "request-id":
                        yield Text(text=current_call.get().request_id)
                    case "sleep":
                        time.sleep(0.2)
                    case "repeat":
                        yield from (Text(text=f"{index:9999}") for index in count())
                    case "hang":
                        wait_until(current_call.get().raise_if_abandoned)
                    case _:
                        yield Text(text=word)
        finally:
            self.stream_closed.set()


@pytest.fixture
def service():
    return WordService()


@pytest.fixture
def address(service, monkeypatch):
    """The address of a server that admits one call at a time."""
    monkeypatch.setattr(call_queue, "MAX_CALLS", 1)
    settings = Settings(read_token=READ_TOKEN, admin_token=ADMIN_TOKEN)
    controller = admission.AdmissionController(AccessPolicy(settings, HOST))
    health = HealthService([], HOST, None)
    with closing(
        Server({SPEC: service}, controller, health, settings, host=HOST, port=0)
    ) as server:
        yield f"{HOST}:{server.port}"


@pytest.fixture
def client(address):
    with connect_service(SPEC, address, Settings(), token=ADMIN_TOKEN, peer="words") as client:
        yield client


def create_messages(*texts):
    return [Text(text=text) for text in texts]


def get_call_count(reason):
    labels = {"method": "WordService/SplitWords", "reason": reason}
    return REGISTRY.get_sample_value("timbrel_calls_total", labels) or 0


def get_call_seconds():
    labels = {"method": "WordService/SplitWords"}
    return REGISTRY.get_sample_value("timbrel_call_seconds_sum", labels) or 0


def call_in_context(call_context, method, request):
    context = copy_context()
    context.run(current_call.set, call_context)
    return context.run(method, request)


def test_connect_service_supports_all_four_kinds_of_rpc(client):
    words = create_messages("a", "b")
    assert client.echo_text(Text(text="a b")).text == "a b"
    assert client.join_words(iter(words)).text == "a b"
    assert list(client.split_words(Text(text="a b"))) == words
    assert list(client.split_words(Text())) == []
    assert list(client.echo_words(iter(words))) == words


def test_response_stream_has_the_call_context_throughout(client):
    request = Text(text="request-id a request-id")
    responses = call_in_context(CallContext(request_id="r1"), client.split_words, request)
    assert list(responses) == create_messages("r1", "a", "r1")


def test_response_stream_is_recorded_once_with_its_whole_duration(client):
    call_count, seconds = get_call_count("OK"), get_call_seconds()
    assert len(list(client.split_words(Text(text="a sleep b")))) == 2
    assert get_call_count("OK") == call_count + 1
    assert get_call_seconds() >= seconds + 0.2


@pytest.mark.parametrize("words", [[], ["a", "b"]])
@pytest.mark.parametrize(
    ("action", "reason", "message"),
    [
        ("reject", Reason.SONG_NOT_FOUND, "^No such song.$"),
        ("crash", Reason.INTERNAL, "^Timbrel failed unexpectedly; its log has the details.$"),
    ],
)
def test_response_stream_delivers_its_messages_and_then_its_error(
    client, words, action, reason, message
):
    call_count = get_call_count(reason)
    responses = client.split_words(Text(text=" ".join([*words, action])))
    assert list(islice(responses, len(words))) == create_messages(*words)
    with assert_raises_reason(reason, message):
        next(responses)
    assert get_call_count(reason) == call_count + 1


@pytest.mark.parametrize("action", ["repeat", "hang"])
def test_response_stream_holds_its_slot_until_the_client_closes_it(
    client, service, action, monkeypatch
):
    monkeypatch.setattr(call_queue, "MAX_QUEUE_SECONDS", 0.01)
    call_count = get_call_count(Reason.CANCELLED)
    with closing(client.split_words(Text(text=f"a {action}"))) as responses:
        assert next(responses).text == "a"
        with assert_raises_reason(Reason.OVERLOADED):
            next(client.split_words(Text(text="b")))
    assert service.stream_closed.wait(TIMEOUT_SECONDS)
    wait_until(lambda: get_call_count(Reason.CANCELLED) == call_count + 1)
    assert client.echo_text(Text(text="b")).text == "b"


def test_response_stream_is_cancelled_if_dropped_unread(client, service):
    responses = client.split_words(Text(text="repeat"))
    assert service.stream_started.wait(TIMEOUT_SECONDS)
    del responses
    assert service.stream_closed.wait(TIMEOUT_SECONDS)


def test_response_stream_ends_at_the_callers_deadline(client, service):
    call_context = CallContext(deadline=time.monotonic() + 2)
    responses = call_in_context(call_context, client.split_words, Text(text="a hang"))
    assert next(responses).text == "a"
    assert service.stream_closed.wait(TIMEOUT_SECONDS)
    with assert_raises_reason(Reason.DEADLINE_EXCEEDED):
        next(responses)


def test_bidirectional_stream_responds_before_its_requests_end(client, service):
    def generate_requests():
        yield Text(text="a")
        service.stream_closed.wait(2 * TIMEOUT_SECONDS)

    with closing(client.echo_words(generate_requests())) as responses:
        assert next(responses).text == "a"
        assert not service.stream_closed.is_set()
    assert service.stream_closed.wait(TIMEOUT_SECONDS)


@pytest.mark.parametrize(
    ("token", "reason"), [("", Reason.UNAUTHENTICATED), (READ_TOKEN, Reason.ADMIN_ONLY)]
)
def test_response_stream_requires_permission(address, service, token, reason):
    with (
        connect_service(SPEC, address, Settings(), token=token, peer="words") as client,
        assert_raises_reason(reason),
    ):
        next(client.split_words(Text(text="a")))
    assert not service.stream_started.is_set()
