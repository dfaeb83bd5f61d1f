import pytest

from tests.app.running import MOMENT, launched
from tests.browsers import chromium


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with launched(tmp_path_factory.mktemp("app")) as own:
        yield own


@pytest.fixture(scope="module")
def browser():
    with chromium() as own:
        yield own


@pytest.fixture
def page(browser, server):
    """The first page. Any console message, dialog or outside request fails the test."""
    context, faults = browser.new_context(viewport={"width": 1100, "height": 800}), []
    own = context.new_page()
    own.set_default_timeout(MOMENT * 1000)
    own.on("console", lambda message: faults.append(message.text))
    own.on("pageerror", faults.append)
    own.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    own.on("request", lambda sent: sent.url.startswith(server.address) or faults.append(sent.url))
    own.goto(server.address)
    yield own
    context.close()
    assert faults == []
