"""Opens reports in the real Chromium."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.programs import program
from tests.support.repo import KUBE_EXAMPLES

EXAMPLES = sorted([*KUBE_EXAMPLES, "lab-workstation", "slurm-mps"])


@contextmanager
def chromium():
    path = program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=path, args=["--disable-gpu", "--disable-quic"]
        )
        yield browser
        browser.close()


def write_report(repo, status=0):
    repo.run("report", "-o", repo.root / "fleet.html", status=status)
    return repo.root / "fleet.html"


@contextmanager
def opened(browser, path, fragment="", **options):
    """The page, which must make no request and raise no error for as long as it is open."""
    context = browser.new_context(offline=True, **options)
    page, noise = context.new_page(), []
    page.set_default_timeout(20_000)
    page.on("request", lambda r: r.url.startswith(path.as_uri()) or noise.append(r.url))
    page.on("console", lambda message: noise.append(message.text))
    page.on("pageerror", lambda error: noise.append(error.message))
    page.goto(path.as_uri() + fragment)
    try:
        yield page
    finally:
        context.close()
    assert noise == []


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_inner_texts()]


def listed(page):
    """The clusters that show, which must be the same in the list and below it."""
    names = texts(page, "#index tbody tr:visible th")
    assert page.locator(".cluster:visible h2").all_text_contents() == names
    return names
