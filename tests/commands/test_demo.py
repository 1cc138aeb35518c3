import re

from assay.commands import demo


def test_the_demo_sweeps_publishes_and_shows_the_truth(assay, tmp_path, monkeypatch, quick_workers):
    monkeypatch.setattr(demo, "TRIALS", 1)
    monkeypatch.setattr(demo, "EPISODES", 3000)

    finished = assay("demo", "--out", tmp_path, "--json")

    assert finished.status == 0, finished.err
    assert (tmp_path / "registry/messages/live/default_model.torchscript").is_file()
    assert len(finished.json["tuning_result"]["trials"]) == 1
    logged, learned = map(float, re.search(r"policy earns ([\d.]+), and this one (\d+\.\d+)", finished.err).groups())
    assert learned > logged
    assert assay("demo", "--out", tmp_path).status == 2
