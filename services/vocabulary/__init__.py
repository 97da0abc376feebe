"""Tag normalisation: merging spellings into tags, and assigning tags to attributes."""
