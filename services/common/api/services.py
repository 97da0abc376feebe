"""The table of services."""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from timbrel.common.api import protocols

if TYPE_CHECKING:
    from google.protobuf.descriptor import ServiceDescriptor


@dataclass(frozen=True)
class ServiceSpec[Api]:
    """`name` is also the name of its role, its proto file and its setting, `<name>_server`.

    A public service is served at the gateway's address too, and takes the read and admin tokens.
    Any other takes the service token.
    """

    name: str
    is_public: bool

    @property
    def descriptor(self) -> ServiceDescriptor:
        services = import_module(f"timbrel.v1.{self.name}_pb2").DESCRIPTOR.services_by_name
        descriptor: ServiceDescriptor = services[f"{self.name.title()}Service"]
        return descriptor


RECOMMEND = ServiceSpec[protocols.RecommendApi]("recommend", is_public=True)
FEATURE = ServiceSpec[protocols.FeatureApi]("feature", is_public=False)
CONCEPT = ServiceSpec[protocols.ConceptApi]("concept", is_public=False)
INDEX = ServiceSpec[protocols.IndexApi]("index", is_public=False)
COOCCUR = ServiceSpec[protocols.CooccurApi]("cooccur", is_public=False)
CATALOG = ServiceSpec[protocols.CatalogApi]("catalog", is_public=True)
GROUPS = ServiceSpec[protocols.GroupsApi]("groups", is_public=True)

SERVICES: dict[str, ServiceSpec[object]] = {
    spec.name: spec for spec in (RECOMMEND, FEATURE, CONCEPT, INDEX, COOCCUR, CATALOG, GROUPS)
}
