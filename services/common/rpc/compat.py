"""Workarounds for other gRPC tools."""

from typing import Any

from google.protobuf import descriptor_pool


class MethodResolvingPool:
    """The default descriptor pool, except that a method's name also resolves to its file.

    The reflection protocol allows that query, and ghz sends it, but protobuf's pool rejects it.
    """

    def __getattr__(self, name: str) -> Any:
        return getattr(descriptor_pool.Default(), name)

    def FindFileContainingSymbol(self, symbol: str) -> Any:  # noqa: N802
        try:
            return self.FindMethodByName(symbol).containing_service.file
        except KeyError:
            return descriptor_pool.Default().FindFileContainingSymbol(symbol)
