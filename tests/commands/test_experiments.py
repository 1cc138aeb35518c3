"""Experiments as they are exported, from `init` to the verdict."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from assay.core.config.yaml_file import read_config_file

CONFIG = Path("assay.yaml")


@pytest.fixture
def init(assay, tmp_path, monkeypatch):
    """The `input_table_spec` that is proposed for a frame."""
    monkeypatch.chdir(tmp_path)

    def run(columns, *flags):
        pd.DataFrame(columns).to_csv("log.csv", index=False)
        finished = assay("init", "log.csv", "--overwrite", *flags)
        assert finished.status == 0, finished.err
        return read_config_file(CONFIG)["input_table_spec"]

    return run


def ab_test(rows=2000, shares=(0.75, 0.25)):
    rng = np.random.default_rng(0)
    age, arm = rng.integers(18, 80, rows), rng.choice(["control", "offer"], rows, p=shares)
    return {"age": age, "variant": arm, "reward": rng.normal(size=rows) + (arm == "offer")}


def test_a_split_is_proposed_for_the_user_to_confirm_and_the_audit_holds_it_to_the_log(assay, init):
    assert "traffic_split" not in init(ab_test())
    CONFIG.write_text(CONFIG.read_text().replace("  # traffic_split:", "  traffic_split:"))
    checked = assay("check", CONFIG, "--json").json
    assert (checked["propensity_low"], checked["propensity_high"], checked["audit"]) == (0.25, 0.75, [])
    [finding] = assay("check", CONFIG, "--json", "--set", "input_table_spec.traffic_split=uniform").json["audit"]
    assert (finding["name"], finding["blocks"]) == ("sample_ratio_mismatch", True)
    assert "traffic_split" in finding["message"]


def test_no_split_is_proposed_where_the_action_goes_with_a_feature(init):
    log = ab_test(shares=(0.5, 0.5))
    init(log | {"variant": np.where(log["age"] > 70, "offer", log["variant"])})
    assert "traffic_split" not in CONFIG.read_text()
