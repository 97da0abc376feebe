import json
import subprocess
from contextlib import contextmanager

import grpc
import pytest

from tests.cluster.client_pod import ClientPod
from tests.cluster.deployment import ROLES, SERVER_ROLES
from timbrel.common.api.methods import list_methods
from timbrel.common.api.services import SERVICES

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(1800)]

Code = grpc.StatusCode
HEALTH = "/grpc.health.v1.Health/Check"
REFLECTION = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"


@contextmanager
def connect_to_role(deployment, role, port):
    """Yield a function that sends one empty message and returns the status code."""
    with (
        deployment.forward_port(deployment.list_pods(role)[0], port) as address,
        grpc.insecure_channel(address) as channel,
    ):

        def get_status(path, token="", request_id=""):
            metadata = [("x-request-id", request_id)]
            metadata += [("authorization", f"Bearer {token}")] * bool(token)
            try:
                channel.unary_unary(path)(b"", metadata=metadata, timeout=30)
            except grpc.RpcError as error:
                return error.code()
            return Code.OK

        yield get_status


def get_methods_by_path(role):
    public_specs = [spec for spec in SERVICES.values() if spec.is_public]
    specs = public_specs if role == "recommend" else [SERVICES[role]]
    methods = (method for spec in specs for method in list_methods(spec.descriptor))
    return {f"/{method.service}/{method.name}": method for method in methods}


@pytest.mark.parametrize("role", SERVER_ROLES)
def test_every_rpc_requires_the_correct_token(deployment, role):
    read_token, admin_token, service_token = (
        deployment.secrets[f"{kind}-token"] for kind in ("read", "admin", "service")
    )
    denied_codes = {Code.UNAUTHENTICATED, Code.PERMISSION_DENIED}
    with connect_to_role(deployment, role, 50051) as get_status:
        for path in (*get_methods_by_path(role), HEALTH, REFLECTION):
            assert get_status(path) == get_status(path, "an-invalid-token") == Code.UNAUTHENTICATED
        for path, method in get_methods_by_path(role).items():
            if not SERVICES[role].is_public:
                assert {get_status(path, read_token), get_status(path, admin_token)} <= denied_codes
                assert get_status(path, service_token) not in denied_codes
            elif method.is_read_only:
                assert get_status(path, service_token) in denied_codes
                assert get_status(path, read_token) not in denied_codes
            else:
                assert get_status(path, service_token) in denied_codes
                assert get_status(path, read_token) == Code.PERMISSION_DENIED


@pytest.mark.parametrize("role", ROLES)
def test_probe_port_serves_only_health_checks(deployment, role):
    with connect_to_role(deployment, role, 8081) as get_status:
        assert get_status(HEALTH) == Code.OK
        for path in (REFLECTION, *(get_methods_by_path(role) if role in SERVER_ROLES else ())):
            assert get_status(path, deployment.secrets["admin-token"]) == Code.UNIMPLEMENTED


@pytest.mark.usefixtures("trained_model")
def test_logs_are_json_share_request_id_and_contain_no_secret(deployment):
    with connect_to_role(deployment, "recommend", 50051) as get_status:
        path = "/timbrel.v1.CatalogService/ListTags"
        assert get_status(path, deployment.secrets["read-token"], "traced") == Code.OK
    traced_roles = set()
    for role in ROLES:
        log = deployment.run_kubectl("logs", deployment.list_pods(role)[0]).decode()
        assert not any(secret in log for secret in deployment.secrets.values())
        if "traced" in [json.loads(line)["request_id"] for line in log.splitlines()]:
            traced_roles.add(role)
    assert traced_roles == {"recommend", "catalog"}


@pytest.mark.usefixtures("trained_model")
def test_tls_component_encrypts_every_connection(deployment, client_pod, music, tmp_path):
    names = ",".join(f"DNS:{name}" for name in SERVER_ROLES)
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=tests -keyout key -out cert"
    subprocess.run(
        [*command.split(), "-addext", f"subjectAltName={names}"], cwd=tmp_path, check=True
    )
    key, cert = (tmp_path / "key").read_text(), (tmp_path / "cert").read_text()
    deployment.create_secret("timbrel-tls", {"tls.key": key, "tls.crt": cert, "ca.crt": cert})
    client_pod.upload_files({"ca.crt": tmp_path / "cert"})
    arguments = "recommend", "--id", music.ids[0], music.query_paths[0]
    expected = client_pod.run_timbrel_json(*arguments)

    def deploy_components(*components):
        deployment.apply_manifests(*components)
        deployment.wait_for_rollout(*SERVER_ROLES)
        deployment.wait_for_terminations()

    try:
        deploy_components("tls")
        tls_client = ClientPod(deployment, TIMBREL_TLS_CA="ca.crt")
        assert tls_client.run_timbrel_json(*arguments) == expected
        summary = tls_client.run_load_test("--by=id", "--rps=5", "--seconds=2")
        assert set(summary["statuses"]) == {"OK"}
        for role in SERVER_ROLES:
            with connect_to_role(deployment, role, 50051) as get_status:
                assert get_status(HEALTH) == Code.UNAVAILABLE
    finally:
        deploy_components()
