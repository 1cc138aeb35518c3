import json
from xml.etree import ElementTree

from examples.closed_loop import weeks
from examples.closed_loop.plot import plot


def test_a_version_that_the_world_turns_against_is_withdrawn(tmp_path, monkeypatch, assay):
    """The shop raises at any request that fails."""
    for name, value in {"WEEKS": 2, "FIRST_SHIFTED_WEEK": 2, "SHOPPERS_FOR_THE_TRUTH": 10_000}.items():
        monkeypatch.setattr(weeks, name, value)
    first, second = weeks.simulate(tmp_path, seed=0)

    assert first.published == 1
    assert first.served_value < first.candidate_value
    loss = second.served_value - second.value_afterwards
    assert second.lift_over_holdback["lower"] < loss < second.lift_over_holdback["upper"] < 0
    assert second.alarm in assay("models", "log", tmp_path / "shop.yaml").out
    result = json.loads(max(tmp_path.glob("runs/shop/*/result.json")).read_text())
    assert result["audit"] == []
    assert min(result["outcomes"][count] for count in ("late", "repeated", "waiting")) > 0
    words = "".join(ElementTree.fromstring(plot([first, second])).itertext())
    assert "version 1" in words and "withdrawn" in words
