"""The one way that tests check for a TimbrelError."""

from contextlib import contextmanager

import pytest

from timbrel import TimbrelError


@contextmanager
def assert_raises_reason(reason, match=None):
    """Yield pytest's ExceptionInfo. `match` is a regular expression for the message."""
    with pytest.raises(TimbrelError, match=match) as exception_info:
        yield exception_info
    assert exception_info.value.reason == reason
