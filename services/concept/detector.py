"""The registry of concept detectors, by the type that a model's manifest names."""

from collections.abc import Callable

from timbrel.concept.detectors.kernel_ridge import KernelRidgeDetector
from timbrel.concept.detectors.pmcd import PmcdDetector
from timbrel.model.detector import ConceptDetector
from timbrel.model.manifest import Model

DETECTORS: dict[str, Callable[[Model], ConceptDetector]] = {
    "kernel_ridge": KernelRidgeDetector,
    "pmcd": PmcdDetector,
}


def load_detector(model: Model) -> ConceptDetector:
    return model.get_component(DETECTORS, model.manifest.components.detector)(model)
