"""A real browser, a server that tests share, and a place for servers' tokens."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import Locator, expect, sync_playwright

from syntope.server.service import Service
from tests.service.server.browsing import ACTIONS, once_ready
from tests.service.server.serving import TOKEN, application, serving

# Without these, Chromium calls home.
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
QUIET += ["--disable-quic", "--disable-gpu", "--no-first-run"]
NO_LOOKUPS = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
expect.set_options(timeout=60_000)


@pytest.fixture(autouse=True)
def state_home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("state")
    monkeypatch.setenv("XDG_STATE_HOME", str(folder))
    return folder


@dataclass
class Site:
    """A server in this process. Its jobs may read `folder`, and `http` carries its token."""

    url: str
    folder: Path
    store: str
    http: httpx.Client
    service: Service


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """One writable server for a module's tests. They share its store, and so its caches."""
    folder = tmp_path_factory.mktemp("allowed")
    store = str(tmp_path_factory.mktemp("site") / "store")
    headers = {"Authorization": f"Bearer {TOKEN}"}
    served = application(TOKEN, store=store, allow=[str(folder)])
    with (
        serving(served) as url,
        httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as http,
    ):
        yield Site(url, folder, store, http, served.state.service)
    served.state.service.dispatcher.stop()


@pytest.fixture(scope="module")
def chromium():
    if not (path := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH; .ci/tools installs it")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path,
            args=[*QUIET, NO_LOOKUPS],
            ignore_default_args=["--disable-back-forward-cache"],  # as in people's browsers
        )


@pytest.fixture
def new_page(chromium, monkeypatch):
    """Opens another person's browser, with any of Playwright's options for a context.

    A test fails if a script does, or if a page breaks its own security policy.
    """
    contexts, problems = [], []
    for name in ACTIONS:
        monkeypatch.setattr(Locator, name, once_ready(getattr(Locator, name)))

    def opened(token=TOKEN, **options):
        credentials = token and {"username": "", "password": token}
        context = chromium.new_context(http_credentials=credentials, **options)
        context.on("weberror", lambda error: problems.append(error.error))
        context.on("console", lambda m: "Security Policy" in m.text and problems.append(m.text))
        contexts.append(context)
        return context.new_page()

    yield opened
    for context in contexts:
        context.close()
    assert problems == []


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture
def phone(new_page):
    """A narrow screen that takes `tap`."""
    return new_page(**PHONE)
