"""What happens to people in a browser."""

from pathlib import Path

_WIDEST = """Math.max(document.documentElement.scrollWidth,
    ...[...document.querySelectorAll('figure svg, .words')].map(e => e.getBoundingClientRect().right))"""  # noqa: E501


def lose_reply(page, pattern, times=1):
    """The server gets the next request to such an address, and the page gets no answer."""

    def lose(route):
        route.fetch()
        route.abort()

    page.route(pattern, lose, times=times)


def lose_request(page, pattern, times=1):
    page.route(pattern, lambda route: route.abort(), times=times)


def go_back(page):
    """Press Back. A page that the back-forward cache restores is not loaded, so wait for none."""
    page.go_back(wait_until="commit")


def downloaded(page, text):
    with page.expect_download() as download:
        page.locator("a, button").get_by_text(text).first.press("Enter")
    return Path(download.value.path()).read_bytes()


def fits_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    return page.evaluate(_WIDEST) <= 390
