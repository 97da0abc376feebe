"""Tag probabilities from the pretrained outputs alone. docs/priors.md describes the method."""

from timbrel.model.priors.build import build_tag_priors
from timbrel.model.priors.profile_files import list_encoder_tags
from timbrel.model.priors.tag_priors import TagPriors

__all__ = ["TagPriors", "build_tag_priors", "list_encoder_tags"]
