"""The pretrained encoders, and how their weights are found, downloaded and verified."""

from timbrel.model.encoders.files import fetch_encoder_files

__all__ = ["fetch_encoder_files"]
