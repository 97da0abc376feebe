"""Follow a paged list to its end."""

from collections.abc import Callable, Iterator
from typing import Protocol


class PageRequest(Protocol):
    page_token: str


class PageResponse(Protocol):
    next_page_token: str


def iterate_pages[Request: PageRequest, Page: PageResponse](
    call: Callable[[Request], Page], request: Request
) -> Iterator[Page]:
    while True:
        page = call(request)
        yield page
        if not page.next_page_token:
            return
        request.page_token = page.next_page_token
