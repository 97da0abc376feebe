"""The review queue: every song's undecided suggestions, filtered, ordered and paged."""
