import re

from tests.support.servers import ROOT


def test_trial_overlay_uses_the_tested_kafka_version():
    script = (ROOT / "scripts/fetch-servers").read_text()
    manifest = (ROOT / "k8s/overlays/trial/kafka.yaml").read_text()
    (version,) = re.findall(r"^KAFKA_VERSION=(.+)", script, re.MULTILINE)
    assert re.findall(r"image: apache/kafka:(.+)", manifest) == [version]
