"""The list of tags: the catalogue's, then the vocabulary's that no song has."""

from timbrel.common.core.settings import Settings
from timbrel.model.pretrained import PRETRAINED_SIZES
from timbrel.model.priors import build_tag_priors
from timbrel.model.vocabulary_tags import assign_tag_attributes
from timbrel.v1.catalog_pb2 import CatalogTag
from timbrel.vocabulary.spelling import Spelling
from timbrel.vocabulary.tagset import TagSet


def build_tag_messages(tagset: TagSet, settings: Settings) -> list[CatalogTag]:
    """`has_prior` is for a song that has the outputs of every audio encoder."""
    tags = [
        CatalogTag(name=tag.name, attribute=tag.attribute, songs=tag.songs) for tag in tagset.tags
    ]
    tags += _list_unlabelled_tags(tagset)
    recommendable = [tag for tag in tags if tag.attribute]
    priors = build_tag_priors(
        [(tag.attribute, tag.name) for tag in recommendable],
        PRETRAINED_SIZES,
        settings,
        tagset.vocabulary,
    )
    for tag, is_usable in zip(recommendable, priors.is_usable.tolist(), strict=True):
        tag.has_prior = is_usable
    return tags


def _list_unlabelled_tags(tagset: TagSet) -> list[CatalogTag]:
    return [
        CatalogTag(name=name, attribute=attribute)
        for name, attribute in assign_tag_attributes(tagset.vocabulary).items()
        if tagset.find_code(Spelling(name)) is None
    ]
