import pytest

from streamlearn.report import write_report
from tests.support.browser import chromium, tab

TEN_MB = 10_000_000


@pytest.fixture(scope="module")
def browser(need):
    with chromium(need("chromium")) as browser:
        yield browser


@pytest.fixture
def page(browser):
    with tab(browser) as page:
        yield page


@pytest.fixture
def show(page, tmp_path):
    def write_and_open(streams, title="test", **more):
        path = tmp_path / "report.html"
        summaries = {name: summary for name, (summary, _) in streams.items()}
        write_report(path, title, summaries, {name: t for name, (_, t) in streams.items() if t}, **more)
        assert path.stat().st_size < TEN_MB
        page.goto(path.as_uri())

    return write_and_open
