"""Rewrite a file's tags without a catalogue, and read the result with independent programs."""

import hashlib
import json
import subprocess
from io import BytesIO

import av

from timbrel.audio.metadata import read_metadata
from timbrel.audio.writing.editing import DescriptorValue, FieldTags, TagEditor
from timbrel.audio.writing.splices import (
    build_reverse_patches,
    copy_with_splices,
    decode_reverse_patches,
)
from timbrel.audio.writing.tag_file import TagFile
from timbrel.audio.writing.verification import verify_file
from timbrel.vocabulary.vocabulary import Vocabulary


def rewrite_tags(path, *, join=False, catalogue_id="catalogue", **fields):
    """Apply FieldTags, lists of labels or DescriptorValues to `path`, and return the changes.

    The result is verified, and its reverse patches must give the old bytes.
    """
    old_content, audio_hash = path.read_bytes(), read_metadata(path).audio_hash
    new_path, restored = path.with_name("rewritten"), BytesIO()
    with path.open("rb") as source, new_path.open("wb+") as target:
        tag_file = TagFile(path, source)
        editor = TagEditor(tag_file, catalogue_id, Vocabulary().identify_tag, join=join)
        for field, value in fields.items():
            if isinstance(value, DescriptorValue):
                editor.update_descriptor(field, value)
            else:
                editor.update_tags(field, FieldTags(value) if isinstance(value, list) else value)
        if editor.changes:
            editor.store_provenance()
        splices = tag_file.build_splices()
        copy_with_splices(source, len(old_content), splices, target)
        if editor.changes:
            verify_file(new_path, target, tag_file, splices, editor, audio_hash)
        reverse_splices = decode_reverse_patches(target, build_reverse_patches(source, splices))
        copy_with_splices(target, new_path.stat().st_size, reverse_splices, restored)
    assert restored.getvalue() == old_content
    new_path.replace(path)
    assert read_metadata(path).audio_hash == audio_hash
    return editor.changes


def probe_tags(path):
    """Return the tags that the `ffprobe` program reads, by lower-case name."""
    entries = "format_tags:stream_tags"
    command = ["ffprobe", "-v", "error", "-show_entries", entries, "-of", "json", path]
    output = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    sections = [*output.get("streams", [])[:1], output.get("format", {})]
    return {key.lower(): value for item in sections for key, value in item.get("tags", {}).items()}


def hash_decoded_audio(path):
    """Decode the whole file, its tag blocks included, as a player would."""
    digest = hashlib.sha256()
    with av.open(str(path)) as container:
        for frame in container.decode(audio=0):
            digest.update(frame.to_ndarray().tobytes())
    return digest.hexdigest()
