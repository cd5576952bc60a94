"""A real browser, and a place for servers' tokens."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.service.server.serving import TOKEN

# Without these, Chromium calls home.
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
QUIET += ["--disable-quic", "--disable-gpu", "--no-first-run"]
NO_LOOKUPS = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
expect.set_options(timeout=60_000)


@pytest.fixture(autouse=True)
def state_home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("state")
    monkeypatch.setenv("XDG_STATE_HOME", str(folder))
    return folder


@pytest.fixture(scope="module")
def chromium():
    if not (path := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH; .ci/tools installs it")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*QUIET, NO_LOOKUPS])


@pytest.fixture
def new_page(chromium):
    """A test fails if a script does, or if a page breaks its own security policy."""
    pages, problems = [], []

    def opened(token=TOKEN):
        credentials = token and {"username": "", "password": token}
        page = chromium.new_page(http_credentials=credentials)
        page.on("pageerror", problems.append)
        page.on("console", lambda m: "Security Policy" in m.text and problems.append(m.text))
        pages.append(page)
        return page

    yield opened
    for page in pages:
        page.close()
    assert problems == []


@pytest.fixture
def page(new_page):
    return new_page()
