import pytest

from tests.support.history import History


@pytest.fixture
def history(tmp_path):
    return History(tmp_path / "repo")


@pytest.fixture
def edited(history):
    """Commits the layers of `before`, lays `after` over them, and gives the plan."""

    def plan(before, *after):
        history.cluster(*before).commit()
        return history.cluster(*before, *after).plan()

    return plan
