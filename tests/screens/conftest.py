import pytest


@pytest.fixture(autouse=True)
def usual_terminal(monkeypatch, tmp_path):
    """In colour and UTF-8 wherever the tests run, and in a directory of the test's own."""
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setattr("carmtui.screens.app.is_utf8", lambda: True)
    monkeypatch.chdir(tmp_path)
