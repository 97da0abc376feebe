from dataclasses import fields

import kubernetes_validate
import pytest

from timbrel.cli.commands import build_app
from timbrel.cli.servers import ROLES
from timbrel.common.api.services import SERVICES
from timbrel.common.core.settings import Settings
from timbrel.common.rpc.server import DRAIN_SECONDS, SERVER_OPTIONS

pytestmark = pytest.mark.tools

OLDEST_KUBERNETES = "1.30"
# Their schemas come with the operators.
CUSTOM_KINDS = {"PodMonitor", "PrometheusRule", "ScaledObject"}
ALLOWED_VOLUME_TYPES = {"configMap", "emptyDir", "persistentVolumeClaim", "secret"}


def index_by_name(manifests, *kinds):
    return {
        manifest["metadata"]["name"]: manifest
        for manifest in manifests
        if manifest["kind"] in kinds
    }


def get_pod_templates(manifests, kinds=("Deployment", "StatefulSet")):
    return {
        name: manifest["spec"]["template"]
        for name, manifest in index_by_name(manifests, *kinds).items()
    }


def get_cron_pods(manifests):
    return {
        name: manifest["spec"]["jobTemplate"]["spec"]["template"]["spec"]
        for name, manifest in index_by_name(manifests, "CronJob").items()
    }


def get_containers(manifests):
    templates = get_pod_templates(manifests, ["Deployment"])
    return {name: pod["spec"]["containers"][0] for name, pod in templates.items()}


def get_config_data(manifests):
    name = get_containers(manifests)["recommend"]["envFrom"][0]["configMapRef"]["name"]
    return index_by_name(manifests, "ConfigMap")[name]["data"]


def select_workloads(manifests, selector):
    def is_selected(labels):
        return selector.get("matchLabels", {}).items() <= labels.items() and all(
            labels.get(expression["key"]) in expression["values"]
            for expression in selector.get("matchExpressions", [])
        )

    return {
        name
        for name, pod in get_pod_templates(manifests).items()
        if is_selected(pod["metadata"]["labels"])
    }


def test_manifests_match_their_schemas(manifests):
    for manifest in manifests:
        if manifest["kind"] not in CUSTOM_KINDS:
            kubernetes_validate.validate(manifest, OLDEST_KUBERNETES, strict=True)


def test_pods_meet_the_restricted_security_standard(manifests):
    labels = index_by_name(manifests, "Namespace")["timbrel"]["metadata"]["labels"]
    assert labels["pod-security.kubernetes.io/enforce"] == "restricted"
    pods = [template["spec"] for template in get_pod_templates(manifests).values()]
    for pod in [*pods, *get_cron_pods(manifests).values()]:
        assert not {"hostNetwork", "hostPID", "hostIPC", "initContainers"} & set(pod)
        assert pod["securityContext"]["runAsNonRoot"]
        assert pod["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
        assert pod["automountServiceAccountToken"] is pod["enableServiceLinks"] is False
        for volume in pod["volumes"]:
            assert set(volume) <= {"name", *ALLOWED_VOLUME_TYPES}
        for container in pod["containers"]:
            assert container["securityContext"] == {
                "allowPrivilegeEscalation": False,
                "readOnlyRootFilesystem": True,
                "capabilities": {"drop": ["ALL"]},
            }
            assert set(container["resources"]["requests"]) == {"cpu", "memory"}
            assert "memory" in container["resources"]["limits"]


def test_container_commands_parse_and_match_their_ports(manifests):
    assert set(get_containers(manifests)) == set(ROLES)
    for role, container in get_containers(manifests).items():
        _, name, *arguments = container["command"] + container["args"]
        options = build_app().commands[name].make_context(name, arguments).params
        assert options["role"] == role
        assert options["metrics_port"] == container["ports"][0]["containerPort"]
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            assert container[probe]["grpc"]["port"] == options["probe_port"]


def test_environment_variables_are_settings(manifests):
    names = {
        variable["name"]
        for container in get_containers(manifests).values()
        for variable in container["env"]
    }
    names |= set(get_config_data(manifests))
    settings = {f"TIMBREL_{field.name.upper()}" for field in fields(Settings)}
    assert {name for name in names if not name.startswith("AWS_")} <= settings


def test_pods_get_only_required_secrets(manifests):
    def find_roles_with_secret(key):
        return {
            role
            for role, container in get_containers(manifests).items()
            for variable in container["env"]
            if variable.get("valueFrom", {}).get("secretKeyRef", {}).get("key") == key
        }

    assert not index_by_name(manifests, "Secret")
    for key in ("read-token", "admin-token"):
        assert find_roles_with_secret(key) == {"recommend", "catalog", "groups"}
    service_token_roles = find_roles_with_secret("service-token")
    assert service_token_roles == {"recommend", "feature", "concept", "index", "cooccur"}
    assert find_roles_with_secret("kafka-password") <= {"catalog", "mapper", "reducer"}


def test_gateway_resolves_every_replica_of_each_service(manifests):
    for role in set(SERVICES) - {"recommend"}:
        service = index_by_name(manifests, "Service")[role]["spec"]
        address = f"dns:///{role}:{service['ports'][0]['port']}"
        assert get_config_data(manifests)[f"TIMBREL_{role.upper()}_SERVER"] == address
        assert select_workloads(manifests, {"matchLabels": service["selector"]}) == {role}
        assert role == "catalog" or service["clusterIP"] == "None"


def test_replicas_are_two_in_production_unless_autoscaled(manifests):
    expected = {"catalog": 1}
    if "kafka" not in get_pod_templates(manifests):
        autoscalers = index_by_name(manifests, "HorizontalPodAutoscaler")
        expected |= dict.fromkeys(set(SERVICES) - {"catalog", *autoscalers}, 2)
        assert all(autoscaler["spec"]["minReplicas"] == 2 for autoscaler in autoscalers.values())
    specs = {name: item["spec"] for name, item in index_by_name(manifests, "Deployment").items()}
    assert {
        name: spec["replicas"] for name, spec in specs.items() if "replicas" in spec
    } == expected


def test_cron_jobs_run_valid_commands_with_the_gateways_configuration(manifests):
    pods, gateway = get_cron_pods(manifests), get_containers(manifests)["recommend"]
    has_components = "TIMBREL_TLS_CA" in get_config_data(manifests)
    assert set(pods) == ({"backup", "train"} if has_components else set())
    for pod in pods.values():
        (container,) = pod["containers"]
        assert container["envFrom"] == gateway["envFrom"]
        command, arguments = build_app(), list(container["args"])
        while hasattr(command, "commands"):
            command = command.commands[arguments.pop(0)]
        command.make_context("timbrel", arguments)
        (mount,) = container["volumeMounts"]
        assert get_config_data(manifests)["TIMBREL_TLS_CA"] == f"{mount['mountPath']}/ca.crt"


def test_online_pods_outlive_connections_and_have_disruption_budgets(manifests):
    # gRPC adds up to 10% of jitter to the maximum connection age.
    connection_seconds = 1.1 * dict(SERVER_OPTIONS)["grpc.max_connection_age_ms"] / 1000
    for role in set(SERVICES) - {"catalog"}:
        sleep_seconds = get_containers(manifests)[role]["lifecycle"]["preStop"]["sleep"]["seconds"]
        grace_seconds = get_pod_templates(manifests)[role]["spec"]["terminationGracePeriodSeconds"]
        assert connection_seconds < sleep_seconds < grace_seconds - DRAIN_SECONDS
        budget = index_by_name(manifests, "PodDisruptionBudget")[role]
        assert select_workloads(manifests, budget["spec"]["selector"]) == {role}
        assert budget["spec"]["maxUnavailable"] == 1
        (spread,) = get_pod_templates(manifests)[role]["spec"]["topologySpreadConstraints"]
        assert spread["topologyKey"] == "kubernetes.io/hostname"


def test_network_policies_allow_only_expected_callers(manifests):
    def find_allowed_callers(target, port):
        allowed = set()
        for policy in (
            manifest["spec"] for manifest in index_by_name(manifests, "NetworkPolicy").values()
        ):
            for rule in policy.get("ingress", []):
                if target in select_workloads(manifests, policy["podSelector"]) and (
                    {"port": port} in rule["ports"]
                ):
                    for peer in rule.get("from", [{"podSelector": {}}]):
                        allowed |= select_workloads(manifests, peer["podSelector"])
        return allowed

    assert find_allowed_callers("recommend", 50051) == set(get_pod_templates(manifests))
    for role in set(SERVICES) - {"recommend"}:
        assert find_allowed_callers(role, 50051) == {"recommend"}
    if "kafka" in get_pod_templates(manifests):
        assert find_allowed_callers("kafka", 9092) == {"catalog", "mapper", "reducer"}
        assert find_allowed_callers("storage", 8333) == set(ROLES)
