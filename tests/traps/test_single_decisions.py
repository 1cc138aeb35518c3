"""Logs on which a useless coupon looks good, and their sound twins, on which a useful one must still pass."""

import numpy as np
import pyarrow as pa
import pytest

from assay.serving.load import load_policy
from tests.audit.logs import DAY, NEW_YEAR, over_days, take
from tests.evaluation.cases import holds
from tests.traps.trials import causes, judged, passed, refusal

ROWS = 3000
ALWAYS = "'coupon'"


def shop(share=0.5, usual=0.3, gain=0.0, rows=ROWS, seed=0):
    """A coupon goes to a `share` of visitors, and adds `gain` to their `usual` chance of buying."""
    rng = np.random.default_rng(seed)
    sent = rng.random(rows) < share
    return {
        "x": rng.normal(size=rows),
        "colour": rng.choice(["red", "green"], rows),
        "action": np.where(sent, "coupon", "none"),
        "action_probability": np.where(sent, share, 1 - share),
        "reward": (rng.random(rows) < usual + gain * sent).astype(float),
    }


def coin(chance, rows=ROWS):
    return np.random.default_rng(1).random(rows) < chance


def stating(log, propensity):
    return log | {"action_probability": np.full(len(log["action"]), propensity)}


def ramp(gain=0.0):
    """Coupons went from a fifth of the visitors to four fifths, while the season brought more buyers anyway."""
    time = over_days(ROWS, 30)
    late = time > NEW_YEAR + 15 * DAY
    return shop(np.where(late, 0.8, 0.2), np.where(late, 0.5, 0.2), gain) | {"timestamp": time}


def stale_ramp():
    return stating(ramp(), 0.5), ALWAYS


def override():
    """Whoever asked for a coupon got one, and meant to buy anyway."""
    asked = coin(0.3)
    return stating(shop(np.where(asked, 1, 0.5), np.where(asked, 0.8, 0.2)), 0.5), ALWAYS


def chance_of_treatment():
    regular = coin(0.5)
    share = np.where(regular, 0.25, 0.75)
    return stating(shop(share, np.where(regular, 0.8, 0.1)), share), "'none'"


def lost_rows():
    """Half the sales without a coupon were never recorded."""
    log = shop(usual=0.5)
    return take(log, ~((log["action"] == "none") & (log["reward"] > 0) & coin(0.5))), ALWAYS


def late_feature():
    """`x` counts orders, and was read after those with a coupon had been added."""
    log = shop()
    redeemed = (log["action"] == "coupon") * log["reward"]
    return log | {"x": np.random.default_rng(1).poisson(1, ROWS) + 3 * redeemed}, "if(x > 2, 'coupon', 'none')"


@pytest.mark.parametrize(
    ("trap", "finding", "cause"),
    [
        (stale_ramp, "moved_split", "The split moved over time"),
        (override, "sample_ratio_mismatch", "overrode some draws"),
        (chance_of_treatment, "chance_of_treatment", "the chance of treatment, 'coupon'"),
        (lost_rows, "sample_ratio_mismatch", "were lost or filtered out"),
        (late_feature, "late_feature:x", "read after the decision"),
    ],
)
def test_a_lift_that_is_only_a_fault_of_the_log_is_refused_with_its_cause(trap, finding, cause):
    judgement = judged(*trap())
    assert not passed(judgement)
    assert causes(judgement) == [finding]
    assert cause in refusal(judgement)
    assert judgement.evaluation.lift.value > judgement.evaluation.lift_margins["sampling"].below, "no trap otherwise"


def test_a_ramp_with_its_true_propensities_passes():
    judgement = judged(ramp(gain=0.2), ALWAYS)
    assert passed(judgement) and not judgement.audit
    assert holds(judgement.evaluation.lift, 0.1)


def test_rows_that_are_alike_by_nature_pass():
    member = coin(0.5)
    log = shop(gain=np.where(member, -0.2, 0.2)) | {"x": member}
    judgement = judged(log, "if(x, 'none', 'coupon')")
    assert passed(judgement) and not judgement.audit
    assert holds(judgement.evaluation.lift, 0.1)


def regulars(gain):
    """500 customers, each assigned once, come six times. Some nearly always buy, and others never do."""
    who, rng = np.tile(np.arange(500), 6), np.random.default_rng(1)
    log = take(shop(rows=500), who)
    chance = 0.6 * rng.beta(0.5, 0.5, 500)[who] + gain * (log["action"] == "coupon")
    return log | {"reward": 1.0 * (rng.random(ROWS) < chance), "timestamp": over_days(ROWS, 30), "customer": who}


def test_customers_who_return_are_refused_until_they_are_named():
    nameless, named = judged(regulars(0), ALWAYS), judged(regulars(0.3), ALWAYS, roles={"unit_id": "customer"})
    assert not passed(nameless) and causes(nameless) == ["assigned_groups:customer"]
    assert "columns.unit_id to 'customer'" in refusal(nameless)
    assert passed(named) and not named.audit
    assert holds(named.evaluation.lift, 0.15)


def test_a_run_on_copies_is_refused_and_their_id_mends_the_log(assay, project, tmp_path):
    once = shop(gain=0.6, rows=1000) | {"timestamp": over_days(1000, 30), "event": np.arange(1000)}
    config = project(pa.table(take(once, np.tile(np.arange(1000), 3))))
    refused = assay("run", config, "--out", tmp_path / "copies")
    assert refused.status == 3
    assert "are copies" in refused.out and "columns.decision_id: 'event'" in refused.out
    mended = assay(
        "run", config, "--out", tmp_path / "id", "--json", "--set=input_table_spec.columns.decision_id=event"
    )
    assert (mended.status, mended.json["audit"]) == (0, [])
    assert mended.json["evaluation"]["rows"] < 300


def test_a_harm_that_the_test_split_lacks_is_not_taken_for_none():
    log = shop(gain=0.6, rows=1000) | {"complained": np.zeros(1000, bool)}
    log["complained"][np.flatnonzero(log["action"] == "coupon")[0]] = True
    guardrail = {"Guardrail": {"metric": "complained", "direction": "at_most", "bound": 0.0005}}
    judgement = judged(log, ALWAYS, split="test", validator=guardrail)
    checks = {check.name: check for check in judgement.validation_result.checks}
    assert checks["PolicyImprovement"].passed and not checks["Guardrail"].passed
    assert "cannot tell whether it keeps" in checks["Guardrail"].reason
    harm = checks["Guardrail"].figures["value"]
    assert harm.value == 0 and harm.upper > 1 / 500


def protected():
    """The logger never sends a coupon where x > 1.3. Elsewhere, the higher x, the more it helps."""
    x = np.random.default_rng(1).normal(size=ROWS)
    return shop(np.where(x > 1.3, 0, 0.5), 0.1, 0.6 + 0.1 * np.tanh(x)) | {"x": x}


def test_a_protected_segment_costs_no_verdict_and_no_file_tries_anything_new_there(assay, project, tmp_path):
    serving = {"exploration": 0.1, "formats": ["onnx"]}
    ran = assay("run", project(pa.table(protected()), serving_options=serving), "--out", tmp_path / "run", "--json")
    assert (ran.status, ran.json["audit"]) == (0, [])
    assert "unsupported_actions" not in ran.json["evaluation"]["lift_margins"]
    paths, x = ran.json["output_paths"], np.array([-1, 0, 1.2, 1.4, 2, 50])
    for name in ("default_model", "onnx"):
        policy = load_policy(tmp_path / "run" / paths[name])
        chances = policy({"x": x, "colour": ["red"] * 6}, insist=True)["probability_coupon"].tolist()
        assert chances[:3] == pytest.approx([0.95] * 3) and chances[3:] == [0] * 3


def test_a_rule_that_enters_a_protected_segment_may_earn_the_worst_there():
    evaluation = judged(protected(), ALWAYS).evaluation
    assert evaluation.lift_margins["unsupported_actions"].below == pytest.approx(0.1 * 0.7, abs=0.03)
