"""Apache Kafka on free loopback ports.

with KafkaBroker(directory) as broker:
    settings = Settings(kafka_brokers=broker.address)
"""

import subprocess
from pathlib import Path

from kafka import KafkaAdminClient
from kafka.admin import UserScramCredentialUpsertion

from tests.support.servers import HOST, Server, fetch_tool, find_free_ports

# These minimise the start-up CPU time of a JVM that lives for a few minutes.
JVM_OPTIONS = [
    *["-Xms128m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-XX:TieredStopAtLevel=1"],
    *["-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"],
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
]


class KafkaBroker(Server):
    """`address` is a plaintext listener. With `secure`, `secure_settings` configure a client for
    a second listener, which requires TLS, a client certificate and SASL.

    Node 1 is also the controller. Another `node_id` joins the cluster at `controller_address`.
    """

    USERNAME, PASSWORD = "timbrel", "a-password-for-tests"
    # The only user that ACLs apply to. It logs in with PLAIN and PASSWORD.
    RESTRICTED_USERNAME = "restricted"

    def __init__(
        self, directory, *, secure=False, node_id=1, controller_address=None, properties=None
    ):
        super().__init__(Path(directory, f"kafka{node_id}"))
        self._jar_directory = fetch_tool("kafka")
        self._is_secure = secure
        port, controller_port, secure_port = find_free_ports(3)
        self.address = f"{HOST}:{port}"
        self.controller_address = controller_address or f"{HOST}:{controller_port}"
        listeners = [f"PLAINTEXT://{self.address}"]
        secure_properties = {}
        if secure:
            listeners.append(f"SASL_SSL://{HOST}:{secure_port}")
            secure_properties = self._configure_secure_listener(f"{HOST}:{secure_port}")
        if node_id == 1:
            listeners.append(f"CONTROLLER://{self.controller_address}")
        common_properties = {
            "process.roles": "broker,controller" if node_id == 1 else "broker",
            "node.id": node_id,
            "controller.quorum.voters": f"1@{self.controller_address}",
            "controller.listener.names": "CONTROLLER",
            "listener.security.protocol.map": (
                "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL"
            ),
            "listeners": ",".join(listeners),
            "log.dirs": "data",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "group.coordinator.append.linger.ms": 0,
            # After a kill, the broker may register again only after its session expires.
            "broker.session.timeout.ms": 4000,
            "broker.heartbeat.interval.ms": 500,
            "log.cleaner.dedupe.buffer.size": 2 << 20,
            "log.index.size.max.bytes": 1 << 20,
            "num.network.threads": 1,
            "num.io.threads": 2,
        }
        _write_properties(
            self.directory / "server.properties",
            common_properties | secure_properties | (properties or {}),
        )
        # With a static quorum this file is all the formatting needed, which saves a JVM.
        (self.directory / "data").mkdir()
        _write_properties(
            self.directory / "data/meta.properties",
            {"version": 1, "cluster.id": "timbrelTestsCluster00A", "node.id": node_id},
        )

    def __enter__(self):
        super().__enter__()
        if self._is_secure:
            credential = UserScramCredentialUpsertion(self.USERNAME, "SCRAM-SHA-512", self.PASSWORD)
            try:
                with self.open_admin_client() as admin:
                    admin.alter_user_scram_credentials([credential])
            except BaseException:
                self.stop()
                raise
        return self

    def open_admin_client(self):
        return KafkaAdminClient(bootstrap_servers=self.address)

    def _configure_secure_listener(self, address):
        command = [
            *["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=tests"],
            *["-addext", f"subjectAltName=IP:{HOST}", "-keyout", "key.pem", "-out", "cert.pem"],
        ]
        subprocess.run(command, cwd=self.directory, capture_output=True, check=True)
        key, cert = self.directory / "key.pem", self.directory / "cert.pem"
        (self.directory / "keystore.pem").write_text(key.read_text() + cert.read_text())
        self.secure_settings = {
            "kafka_brokers": address,
            "kafka_protocol": "SASL_SSL",
            "kafka_tls_ca": str(cert),
            "kafka_tls_cert": str(cert),
            "kafka_tls_key": str(key),
            "kafka_username": self.USERNAME,
            "kafka_password": self.PASSWORD,
        }
        package, listener = "org.apache.kafka.common.security", "listener.name.sasl_ssl"
        plain_users = " ".join(
            f'user_{name}="{self.PASSWORD}"' for name in (self.USERNAME, self.RESTRICTED_USERNAME)
        )
        return {
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": f"User:ANONYMOUS;User:{self.USERNAME}",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": "keystore.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": "cert.pem",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
            f"{listener}.ssl.client.auth": "required",
            f"{listener}.scram-sha-512.sasl.jaas.config": (
                f"{package}.scram.ScramLoginModule required;"
            ),
            f"{listener}.plain.sasl.jaas.config": (
                f"{package}.plain.PlainLoginModule required {plain_users};"
            ),
        }

    def build_command(self):
        class_path = f"{self._jar_directory}/*"
        return ["java", *JVM_OPTIONS, "-cp", class_path, "kafka.Kafka", "server.properties"]

    def is_ready(self):
        return "Kafka Server started" in self.log_path.read_text()


def _write_properties(path, properties):
    path.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
