from contextlib import ExitStack

import pytest

from tests.report.browser import chromium, opened


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def show(browser):
    with ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(opened(browser, *args, **options))
