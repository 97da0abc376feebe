"""Recommendation quality, measured on artists held out of training."""
