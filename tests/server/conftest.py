import pytest

from assay.server import decider


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(decider, "POLL_SECONDS", 0.02)
