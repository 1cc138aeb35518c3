import json
from xml.etree import ElementTree

from examples.closed_loop import weeks
from examples.closed_loop.plot import plot


def test_a_short_loop_improves_and_is_plotted(tmp_path, monkeypatch):
    for name, value in {"WEEKS": 2, "SHOPPERS_AN_HOUR": 24, "SHOPPERS_FOR_THE_TRUTH": 10_000}.items():
        monkeypatch.setattr(weeks, name, value)
    first, second = weeks.simulate(tmp_path, seed=0)

    assert first.published == 1
    assert first.served_value < first.candidate_value == second.served_value
    assert second.lift_over_holdback["lower"] < second.served_value - first.served_value
    assert second.lift_over_holdback["upper"] > second.served_value - first.served_value
    result = json.loads(max(tmp_path.glob("runs/shop/*/result.json")).read_text())
    assert result["audit"] == []
    assert min(result["outcomes"][count] for count in ("late", "repeated", "waiting")) > 0
    words = "".join(ElementTree.fromstring(plot([first, second])).itertext())
    assert "version 1" in words
