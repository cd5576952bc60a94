"""What happens to people in a browser."""

from pathlib import Path

from playwright.sync_api import expect

ACTIONS = ("press", "focus", "fill", "select_option", "check", "click", "dblclick", "tap")
_HAS_ARRIVED = """() => document.readyState !== 'loading'
    || new Promise(resolve => addEventListener('DOMContentLoaded', () => resolve()))"""
_WIDEST = """Math.max(document.documentElement.scrollWidth,
    ...[...document.querySelectorAll('figure svg, .words')].map(e => e.getBoundingClientRect().right))"""  # noqa: E501


def once_ready(action):
    """Makes an action wait until its control is shown and enabled, and the page's scripts have run.

    Playwright's `press` and `focus` wait for none of these, and no action waits for the last. On a
    busy machine a key would then go to the page's body.
    """

    def act(control, *arguments, **options):
        expect(control.filter(visible=True)).to_be_enabled()
        control.page.evaluate(_HAS_ARRIVED)
        return action(control, *arguments, **options)

    return act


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
