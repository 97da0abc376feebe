"""Edit a file's tags as byte ranges to replace, so that every other byte is copied unchanged.

mutagen re-encodes a whole tag when it saves, which drops or merges the frames that it cannot parse.
It therefore only reads the result back, in `verification.py`.
"""
