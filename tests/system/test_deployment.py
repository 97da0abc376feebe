"""One process per service, with tokens, over real sockets."""

import base64
import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Event
from urllib.request import urlopen

import grpc
import pytest

from tests.support.catalogues import list_tag_names, make_settings
from tests.support.commands import invoke_timbrel
from tests.support.errors import assert_raises_reason
from tests.support.load import BURST_SIZE, send_burst
from tests.support.processes import (
    ServiceProcesses,
    is_serving,
    make_environment,
    run_timbrel,
    run_timbrel_json,
    start_timbrel,
)
from tests.support.servers import HOST, find_free_ports, find_program, wait_until
from timbrel import Client, Reason, TimbrelError
from timbrel.common.api.methods import list_methods
from timbrel.common.api.services import SERVICES
from timbrel.common.core.settings import Settings
from timbrel.common.rpc.remote import connect_service
from timbrel.v1.song_pb2 import Tagging

TOKENS = {
    name: f"the-{name}-of-this-test" for name in ("read_token", "admin_token", "service_token")
}


@pytest.fixture(scope="module")
def deployment(tmp_path_factory, music):
    with ServiceProcesses(tmp_path_factory.mktemp("deployment"), **TOKENS) as processes:
        with open_client(processes) as admin:
            admin.add(music)
            processes.versions = [admin.train(preset)["version"] for preset in ("paper", "best")]
        yield processes


@pytest.fixture
def admin(deployment):
    with open_client(deployment) as client:
        activate_model(client, deployment.versions[1])
        yield client


def open_client(deployment, token_name="admin_token"):
    return Client(deployment.address, settings=Settings(token=TOKENS[token_name]))


def activate_model(client, version):
    client.switch_model(version)
    wait_until(lambda: get_served_version(client) == version)


def list_models_if_available(client):
    with suppress(TimbrelError):
        return client.models()


def get_served_version(client):
    with suppress(TimbrelError):
        return client.recommend_by_id("metal-1").model


@pytest.mark.parametrize("version_index", [0, 1], ids=["paper", "best"])
def test_recommend_is_identical_in_local_single_server_and_distributed_modes(
    deployment, admin, music, version_index, tmp_path
):
    activate_model(admin, deployment.versions[version_index])
    command = "recommend", music.parent / "techno-2.wav", "--id", "ambient-3", "--neighbours", 4
    home, (port,) = deployment.directory / "home", find_free_ports(1)

    local_results = run_timbrel_json(*command, env=make_environment(home=home))
    # The deployment's catalog service excludes a second one from its home.
    home_copy = shutil.copytree(home, tmp_path / "home")
    with start_timbrel("serve", "--port", port, env=make_environment(home=home_copy)):
        wait_until(lambda: is_serving(port))
        single_server_results = run_timbrel_json(
            *command, env=make_environment(server=f"{HOST}:{port}")
        )
    distributed_results = run_timbrel_json(
        *command, env=make_environment(server=deployment.address, token=TOKENS["read_token"])
    )

    assert local_results == single_server_results == distributed_results
    top_tags = [result["attributes"][0]["tags"][0]["name"] for result in local_results]
    assert top_tags == ["techno", "ambient"]


def test_review_queue_reflects_a_decision_at_once_and_only_admins_decide(deployment, admin):
    with open_client(deployment, "read_token") as reader:
        items = list(reader.list_review_queue(attributes=["genre"], page_size=1000))
        filters = {"attributes": ["genre"], "min_score": items[0].score}
        count = reader.summarise_review_queue(**filters).count
        with assert_raises_reason(Reason.ADMIN_ONLY):
            reader.accept_suggestions(count, **filters)
        batch = admin.accept_suggestions(count, **filters)
        assert (batch.changed, reader.summarise_review_queue(**filters).count) == (count, 0)
        admin.undo_review(batch.batch_id)
        assert reader.summarise_review_queue(attributes=["genre"]).count == len(items)


@pytest.mark.tools
def test_grpcurl_uses_reflection_and_its_request_id_propagates(deployment, admin, music):
    audio = base64.b64encode((music.parent / "metal-2.wav").read_bytes()).decode()
    command = [find_program("grpcurl"), "-plaintext", "-d", "@"]
    command += ["-H", f"authorization: Bearer {TOKENS['read_token']}"]
    command += ["-H", "x-request-id: traced-request"]
    command += [deployment.address, "timbrel.v1.RecommendService/Recommend"]
    result = subprocess.run(
        command,
        input=json.dumps({"audio": audio, "top_n": 1, "known_tags": ["techno"]}),
        capture_output=True,
        text=True,
        check=True,
    )

    assert json.loads(result.stdout)["attributes"][0]["tags"][0]["name"] == "metal"
    for role in ("recommend", "feature", "concept", "index", "cooccur"):
        log = deployment.get_log_path(role).read_text()
        assert "traced-request" in [json.loads(line)["request_id"] for line in log.splitlines()]
        assert not any(token in log for token in TOKENS.values())


@pytest.mark.parametrize(
    ("role", "service"),
    [
        *zip(SERVICES, SERVICES, strict=True),
        ("recommend", "catalog"),
        ("recommend", "groups"),
    ],
)
def test_every_rpc_checks_its_token(deployment, role, service):
    spec, address = SERVICES[service], f"{HOST}:{deployment.ports[role]}"
    for method in list_methods(spec.descriptor):
        expected_reasons = {"": Reason.UNAUTHENTICATED, "an-invalid-token": Reason.UNAUTHENTICATED}
        if spec.is_public:
            expected_reasons[TOKENS["service_token"]] = Reason.ADMIN_ONLY
        if not spec.is_public or not method.is_read_only:
            expected_reasons[TOKENS["read_token"]] = Reason.ADMIN_ONLY
        for token, reason in expected_reasons.items():
            with (
                connect_service(spec, address, Settings(), token=token, peer=role) as remote,
                assert_raises_reason(reason),
            ):
                getattr(remote, method.python_name)(
                    iter([method.request()]) if method.takes_stream else method.request()
                )

    assert not is_serving(deployment.ports[role])
    assert is_serving(deployment.probe_ports[role])
    with (
        grpc.insecure_channel(f"{HOST}:{deployment.probe_ports[role]}") as channel,
        pytest.raises(grpc.RpcError, match="UNIMPLEMENTED"),
    ):
        channel.unary_unary(f"/{method.service}/{method.name}")(b"")


def test_catalog_shows_tagging_users_only_to_admin(deployment, admin):
    admin.retag("metal-5", add=[Tagging(text="loud", user="user-17")])
    assert "user-17" in str(admin.song("metal-5"))
    with open_client(deployment, "read_token") as reader:
        assert "user-17" not in str([reader.song("metal-5"), *reader.songs()])


def test_search_songs_matches_one_process_and_shows_paths_only_to_admin(deployment, admin, music):
    options = {"like": music.parent / "metal-1.wav", "facets": True, "top_n": 2}
    with Client(settings=make_settings(deployment.directory)) as local:
        expected = local.search_songs("calmer", **options)
        assert wait_until(lambda: admin.search_songs("calmer", **options) == expected, 30)
        assert admin.build_playlist("calm") == local.build_playlist("calm")
    assert Path(expected.hits[0].path).parent == music.parent
    with open_client(deployment, "read_token") as reader:
        hits = [*reader.search_songs().hits, *reader.build_playlist().songs]
    assert {hit.path for hit in hits} == {""}
    settings = {"server": deployment.address, "token": TOKENS["read_token"]}
    lines = invoke_timbrel("playlist", "--json", **settings).stdout.splitlines()
    expected_ids = [song.id for song in admin.build_playlist(files_only=True).songs]
    assert [json.loads(line)["id"] for line in lines] == expected_ids != []


def test_gateway_answers_a_burst_of_calls_by_id(deployment, admin):
    responses = send_burst(deployment.address, "metal-1", TOKENS["read_token"])
    assert responses == [admin.recommend_by_id("metal-1")] * BURST_SIZE


def test_switch_model_under_load_fails_no_request_and_mixes_no_versions(deployment, admin):
    expected = {}
    for version in deployment.versions:
        activate_model(admin, version)
        expected[version] = admin.recommend_by_id("metal-1")
    stop = Event()

    def send_requests():
        responses = []
        while not stop.is_set():
            responses.append(admin.recommend_by_id("metal-1"))
        return responses

    with ThreadPoolExecutor(3) as executor:
        futures = [executor.submit(send_requests) for _ in range(3)]
        try:
            for version in deployment.versions * 2:
                activate_model(admin, version)
        finally:
            stop.set()
    responses = [response for future in futures for response in future.result()]
    assert {response.model for response in responses} == set(deployment.versions)
    assert all(response == expected[response.model] for response in responses)


def test_remove_persists_across_catalog_outage_and_index_restart(deployment, admin):
    def get_similar_ids():
        return {song.id for song in admin.recommend_by_id("techno-1", similar=50).similar}

    assert "techno-5" in get_similar_ids()
    admin.remove("techno-5")
    deployment.kill("catalog")
    wait_until(lambda: "techno-5" not in get_similar_ids())
    deployment.processes["index"].terminate()
    assert deployment.processes["index"].wait() == 0
    deployment.start("index")
    deployment.wait_until_serving("index")
    try:
        assert "techno-5" not in get_similar_ids()
        assert "techno-5" not in {hit.id for hit in admin.search_songs("techno").hits}
        assert list_tag_names(admin.recommend_by_id("techno-1"), "genre")[0] == "techno"
        assert list_tag_names(admin.suggest_tags(["techno"]), "instrument")[0] == "synthesizer"
        with assert_raises_reason(Reason.UNAVAILABLE, "the catalog service"):
            admin.remove("techno-4")
    finally:
        deployment.start("catalog")
        deployment.wait_until_serving("catalog")
        assert wait_until(lambda: list_models_if_available(admin))


def test_metrics_report_calls_by_reason_and_model_version(deployment, admin):
    with assert_raises_reason(Reason.SONG_NOT_FOUND):
        admin.recommend_by_id("nobody")
    metrics_by_role = {
        role: urlopen(f"http://{HOST}:{port}/metrics").read().decode()
        for role, port in deployment.metrics_ports.items()
    }
    assert (
        'method="RecommendService/Recommend",reason="SONG_NOT_FOUND"}'
        in metrics_by_role["recommend"]
    )
    assert f'preset="best",version="{deployment.versions[1]}"' in metrics_by_role["recommend"]
    assert 'timbrel_call_seconds_count{method="IndexService/Search"}' in metrics_by_role["index"]
    assert 'timbrel_index_songs{kind="trained"}' in metrics_by_role["index"]


def test_serve_requires_credentials_on_non_loopback_host(tmp_path):
    result = run_timbrel(
        "serve", "--host", "0.0.0.0", env=make_environment(home=tmp_path), status=1
    )
    assert "without credentials" in result.stderr
