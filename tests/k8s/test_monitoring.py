import json
import re
import shutil
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
import yaml
from prometheus_client import REGISTRY, Counter, Gauge, Histogram

from tests.support.servers import ROOT
from timbrel.common.core.errors import Reason
from timbrel.common.mapreduce.kafka import metrics as kafka_metrics
from timbrel.common.runtime import metrics

COMPONENTS = ROOT / "k8s/components"
CASES = Path(__file__).with_name("alert_cases.yaml")
RULES = yaml.safe_load((COMPONENTS / "prometheus/alerts.yaml").read_text())["spec"]
ALERTS = {rule["alert"]: rule["expr"] for rule in RULES["groups"][0]["rules"]}
# Prometheus adds these when it scrapes.
TARGET_LABELS = {"namespace", "pod", "container", "app"}
MAX_LABEL_COUNT = 8


def list_queries():
    dashboard = json.loads((COMPONENTS / "prometheus/dashboard.json").read_text())
    scalers = yaml.safe_load_all((COMPONENTS / "autoscaling/workers.yaml").read_text())
    return [
        *ALERTS.values(),
        *(target["expr"] for panel in dashboard["panels"] for target in panel["targets"]),
        *(scaler["spec"]["triggers"][0]["metadata"]["query"] for scaler in scalers),
    ]


def collect_samples(metric):
    """Return the samples that `metric` exports. A labelled metric has none until it has a child."""
    with ExitStack() as cleanup:
        for label_count in range(1, MAX_LABEL_COUNT + 1):
            label_values = ["placeholder"] * label_count
            with suppress(ValueError):  # Raised unless label_count is the metric's.
                metric.labels(*label_values)
                cleanup.callback(metric.remove, *label_values)
        return [sample for family in metric.collect() for sample in family.samples]


@pytest.fixture(scope="module")
def exported_labels():
    """The label names of each exported series."""
    return {"up": set(), "process_resident_memory_bytes": set()} | {
        sample.name: set(sample.labels)
        for metric in (*vars(metrics).values(), *vars(kafka_metrics).values())
        if isinstance(metric, Counter | Gauge | Histogram)
        for sample in collect_samples(metric)
    }


@pytest.mark.tools
def test_alerts_fire_only_in_expected_cases(run_tool, tmp_path):
    (tmp_path / "rules.yaml").write_text(json.dumps(RULES))
    run_tool("promtool", "check", "rules", tmp_path / "rules.yaml")
    run_tool("promtool", "test", "rules", shutil.copy(CASES, tmp_path))


def test_alerts_are_all_tested_and_documented():
    for path in (CASES, ROOT / "docs/alerts.md"):
        assert set(re.findall(r"Timbrel[A-Z]\w+", path.read_text())) == set(ALERTS)


def test_docs_list_every_metric_with_its_type_and_labels(exported_labels):
    text = (ROOT / "docs/metrics.md").read_text()
    documented = {
        name: (metric_type, set(re.findall(r"\w+", labels)))
        for name, metric_type, labels in re.findall(
            r"(?m)^\| `(timbrel_\w+)` \| (\w+) \|(.*?)\|", text
        )
    }
    expected = {}
    for family in REGISTRY.collect():
        if family.name.startswith("timbrel_"):
            name = family.name + "_total" * (family.type == "counter")
            expected[name] = (
                family.type,
                exported_labels[name + "_sum" * (family.type == "histogram")],
            )
    assert documented == expected


def test_metrics_are_defined_only_in_the_modules_that_these_tests_import():
    pattern = re.compile(r"""\b(Counter|Gauge|Histogram|Summary|Info|Enum)\(\s*["']timbrel_""")
    paths = {path for path in (ROOT / "services").rglob("*.py") if pattern.search(path.read_text())}
    assert paths == {Path(module.__file__).resolve() for module in (metrics, kafka_metrics)}


@pytest.mark.tools
def test_queries_parse(run_tool, tmp_path):
    rules = [
        {"record": f"query{index}", "expr": query.replace("$__rate_interval", "5m")}
        for index, query in enumerate(list_queries())
    ]
    (tmp_path / "rules.yaml").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
    assert f"{len(rules)} rules" in run_tool("promtool", "check", "rules", tmp_path / "rules.yaml")


@pytest.mark.parametrize("query", list_queries(), ids=lambda query: " ".join(query.split())[:60])
def test_query_uses_only_existing_metrics_labels_and_reasons(query, exported_labels):
    metric_names = set(re.findall(r"\w+(?=\{)|\btimbrel_\w+", query))
    assert metric_names
    assert metric_names <= set(exported_labels)

    matcher_labels = re.findall(r'(\w+)(?:=|!=|=~|!~)"', query)
    grouping_labels = re.findall(r"\w+", " ".join(re.findall(r"\bby \((.*?)\)", query)))
    assert {*matcher_labels, *grouping_labels} <= TARGET_LABELS.union(
        *(exported_labels[name] for name in metric_names)
    )
    for reasons in re.findall(r'reason\W+"(.*?)"', query):
        assert set(reasons.split("|")) <= {"OK", *Reason}
