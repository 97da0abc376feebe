"""The cooccur service."""

from dataclasses import dataclass
from itertools import islice

from timbrel.common.core.arrays import encode_vector
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.cooccur.association import TagPmi
from timbrel.cooccur.distance import TagDistances
from timbrel.model.manifest import Model
from timbrel.model.service_base import ModelServiceBase
from timbrel.v1 import cooccur_pb2 as pb


@dataclass(frozen=True)
class _Tables:
    """A model has only the tables that its ranker uses."""

    distances: TagDistances | None
    pmi: TagPmi | None


class CooccurService(ModelServiceBase[_Tables]):
    def _read_component(self, model: Model) -> _Tables:
        return _Tables(
            model.load_arrays("distances", TagDistances) if model.has_arrays("distances") else None,
            model.load_arrays("implications", TagPmi) if model.has_arrays("implications") else None,
        )

    def get_distances(self, request: pb.GetDistancesRequest) -> pb.GetDistancesResponse:
        distances = self._get_component(request.model).distances
        if distances is None:
            raise TimbrelError(Reason.BAD_REQUEST, f"Model {request.model} has no tag distances.")
        return pb.GetDistancesResponse(distances=encode_vector(distances.tdvs[list(request.tags)]))

    def associate(self, request: pb.AssociateRequest) -> pb.AssociateResponse:
        pmi = self._get_component(request.model).pmi
        if pmi is None:
            raise TimbrelError(Reason.BAD_REQUEST, f"Model {request.model} has no associations.")
        codes = iter(request.known_tags)
        counts = request.known_tag_counts or [len(request.known_tags)]
        known_tags = [list(islice(codes, count)) for count in counts]
        implied_scores = pmi.compute_implied_scores(known_tags)
        return pb.AssociateResponse(implied=encode_vector(implied_scores))
