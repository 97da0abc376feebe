"""The methods of a service's proto, from which both its handlers and its client are built."""

import re
from dataclasses import dataclass
from typing import Any

from google.protobuf.descriptor import ServiceDescriptor
from google.protobuf.descriptor_pb2 import MethodOptions
from google.protobuf.message_factory import GetMessageClass


@dataclass(frozen=True)
class Method:
    """One RPC. `service` is a full name; `request` and `response` are message classes."""

    service: str
    name: str
    request: Any
    response: Any
    takes_stream: bool
    returns_stream: bool
    is_read_only: bool

    @property
    def python_name(self) -> str:
        return re.sub(r"(?<=.)(?=[A-Z])", "_", self.name).lower()

    @property
    def path(self) -> str:
        return f"/{self.service}/{self.name}"

    @property
    def label(self) -> str:
        """The name in metrics and logs, such as `IndexService/Search`."""
        return f"{self.service.rpartition('.')[2]}/{self.name}"

    @property
    def kind(self) -> str:
        """grpcio's name for the kind of RPC, such as `unary_stream`."""
        sides = self.takes_stream, self.returns_stream
        return "_".join("stream" if is_stream else "unary" for is_stream in sides)


def list_methods(service: ServiceDescriptor) -> list[Method]:
    return [
        Method(
            service.full_name,
            method.name,
            GetMessageClass(method.input_type),
            GetMessageClass(method.output_type),
            method.client_streaming,
            method.server_streaming,
            method.GetOptions().idempotency_level == MethodOptions.NO_SIDE_EFFECTS,
        )
        for method in service.methods
    ]
