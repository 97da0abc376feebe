"""The concept service."""

import numpy as np

from timbrel.common.core.arrays import decode_vector, encode_vector
from timbrel.concept.detector import load_detector
from timbrel.model.detector import ConceptDetector, compute_embeddings
from timbrel.model.manifest import Model
from timbrel.model.service_base import ModelServiceBase
from timbrel.v1.concept_pb2 import DetectRequest, DetectResponse


class ConceptService(ModelServiceBase[tuple[ConceptDetector, int]]):
    def _read_component(self, model: Model) -> tuple[ConceptDetector, int]:
        return load_detector(model), model.manifest.dimensions

    def detect(self, request: DetectRequest) -> DetectResponse:
        detector, dimensions = self._get_component(request.model)
        rows = decode_vector(request.features).reshape(-1, 1, dimensions)
        # One row at a time: BLAS rounds differently for each batch size, and the conversion to
        # float16 would amplify that difference.
        points = np.concatenate(
            [compute_embeddings(row, detector.embed_features) for row in rows], dtype=np.float32
        )
        scores = detector.score_concepts(points)
        return DetectResponse(point=encode_vector(points), scores=encode_vector(scores))
