"""Pseudonyms, which replace users' names for callers without the admin token."""

import hmac
import secrets

HEX_DIGITS = 12


def generate_pseudonym_key() -> str:
    return secrets.token_hex(32)


def compute_pseudonym(user: str, key: str) -> str:
    """Return a truncated HMAC of `user`. Without `key`, a dictionary attack reveals nothing."""
    return f"user-{hmac.digest(key.encode(), user.encode(), 'sha256').hex()[:HEX_DIGITS]}"
