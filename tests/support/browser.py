"""Chromium, for the report and the live page."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

PHONE = {"width": 320, "height": 740}
MARKUP = "</script><script>window.ran=1</script><img src=x onerror='window.ran=1'><!--"
expect.set_options(timeout=60_000)


@contextmanager
def chromium(path):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@contextmanager
def tab(browser, **options):
    """A page on which any script error, or breach of its policy, fails the test."""
    page, errors = browser.new_page(**options), []
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("console", lambda line: "Failed to load" in line.text or errors.append(line.text))
    yield page
    page.close()
    assert errors == []


def legend(page, chart):
    """What a chart's legend reads, by name."""
    names, values = (page.locator(f"#{chart} .legend {part}").all_text_contents() for part in (".name", "b"))
    return dict(zip(names, values, strict=True))


def overflows(page):
    return page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")


def cells(page, table):
    return [row.locator("td").all_text_contents() for row in page.locator(f"#{table} tbody tr").all()]
