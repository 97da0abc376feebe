"""Tag co-occurrence statistics."""
