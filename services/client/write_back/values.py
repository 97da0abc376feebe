"""The values that the catalogue gives for a file, from the songs that share it."""

from collections.abc import Sequence
from functools import cache

from timbrel.audio.writing.editing import DescriptorValue, FieldTags
from timbrel.common.core.musical_keys import format_id3_key, parse_key
from timbrel.common.core.validation import parse_attributes
from timbrel.model.descriptors import LOW_CONFIDENCE, Source
from timbrel.v1.catalog_pb2 import Song
from timbrel.v1.recommend_pb2 import RecommendResponse
from timbrel.vocabulary.spelling import Spelling
from timbrel.vocabulary.vocabulary import Vocabulary

DESCRIPTOR_FIELDS = ("bpm", "key")


class ValueSelector:
    """`names` are the attributes and descriptors to write. With none, all are written."""

    def __init__(self, vocabulary: Vocabulary, names: Sequence[str]) -> None:
        names = parse_attributes(names, (*vocabulary.attributes, *DESCRIPTOR_FIELDS))
        self.attributes = [name for name in vocabulary.attributes if name in names]
        self._descriptor_fields = set(names)
        self._vocabulary = vocabulary
        self.identify_tag = cache(vocabulary.identify_tag)
        self._classify_tag = cache(self._apply_vocabulary)

    def select_tags(
        self, songs: Sequence[Song], recommendation: RecommendResponse | None
    ) -> dict[str, FieldTags]:
        """Return each attribute's tags. One song's rejection applies to the whole file."""
        labels = [
            self._classify_tag(tag.text, tag.attribute) for song in songs for tag in song.tags
        ]
        suggestions = {
            attribute.name: [tag.name for tag in attribute.tags]
            for attribute in (recommendation.attributes if recommendation else ())
        }
        tags_by_attribute = {}
        for attribute in self.attributes:
            rejected = [
                tag.text
                for song in songs
                for tag in song.rejected_tags
                if tag.attribute in ("", attribute)
            ]
            rejected_keys = set(map(self.identify_tag, rejected))
            tags_by_attribute[attribute] = FieldTags(
                [
                    label.text
                    for label in labels
                    if label.attribute == attribute
                    and self.identify_tag(label.text) not in rejected_keys
                ],
                rejected,
                suggestions.get(attribute, []) if recommendation else None,
            )
        return tags_by_attribute

    def select_descriptors(self, songs: Sequence[Song]) -> dict[str, DescriptorValue]:
        """Return the tempo and key, given or else estimated with enough confidence."""
        values: dict[str, DescriptorValue] = {}
        for descriptors in (song.descriptors for song in songs):
            key_index = parse_key(descriptors.key)
            bpm = str(round(descriptors.bpm)) if descriptors.bpm >= 1 else ""
            key = "" if key_index is None else format_id3_key(key_index)
            for field, text, source, confidence in (
                ("bpm", bpm, descriptors.bpm_source, descriptors.bpm_confidence),
                ("key", key, descriptors.key_source, descriptors.key_confidence),
            ):
                is_estimate = source == Source.ESTIMATE
                is_usable = text and not (is_estimate and confidence < LOW_CONFIDENCE)
                if is_usable and (field not in values or values[field].is_estimate > is_estimate):
                    values[field] = DescriptorValue(text, is_estimate)
        return {field: value for field, value in values.items() if field in self._descriptor_fields}

    def _apply_vocabulary(self, text: str, attribute: str) -> Spelling:
        """Return the tag's name and attribute. A blocked or unclassified tag has no attribute."""
        spelling = self._vocabulary.apply_rules(Spelling(text, attribute or None))
        if spelling.attribute is None:
            return Spelling(spelling.text, self._vocabulary.find_attribute(text))
        return spelling
