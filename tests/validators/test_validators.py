"""Each validator on real estimates. One file, so that the fitted models are shared."""

import json
import sys
from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pytest

from assay.core.config.base import parse
from assay.core.errors import ConfigError, DataError
from assay.policy.policy import Decisions
from assay.simulators import Heating, Messages, Offers
from assay.validators import (
    ActionShift,
    Check,
    Guardrail,
    NoValidation,
    PolicyImprovement,
    SegmentCheck,
    ServingCheck,
    Validator,
)
from assay.validators.baselines.rules import constant_action
from assay.validators.union import AnyValidator
from assay.workflow.config import make_run_config
from tests.validators.hearings import Hearing

OFFERS = Offers()
EXPERT, LOGGER = OFFERS.policy(1), OFFERS.logger
DEEPEST_DISCOUNT = constant_action(["twenty_off"], OFFERS.schema)


def hard_on_the_loyal(states):
    """The expert, except that shoppers who would buy anyway get the deepest discount. Still a lift on the whole."""
    loyal_on_web = (states.categorical["tier"] == "loyal") & (states.categorical["channel"] == "web")
    chances = np.where(loyal_on_web[:, None], DEEPEST_DISCOUNT(states).probabilities, EXPERT(states).probabilities)
    return Decisions(probabilities=chances)


@pytest.fixture(scope="module")
def offers(tmp_path_factory):
    log = OFFERS.log(8000)
    log = log.append_column("gappy", [np.where(np.arange(8000) % 100, 1.0, np.nan)])
    return Hearing(OFFERS, log, tmp_path_factory.mktemp("offers"), keep=("discount", "gappy"))


@pytest.fixture(scope="module")
def without_propensities(tmp_path_factory):
    log = OFFERS.log(1200).drop_columns("action_probability")
    return Hearing(OFFERS, log, tmp_path_factory.mktemp("bare"), keep=("discount",))


class TestPolicyImprovement:
    def test_a_better_policy_passes_with_its_true_lift_in_the_interval(self, offers):
        check = offers.ask(PolicyImprovement(), EXPERT)
        truth = OFFERS.true_value(EXPERT, 100_000) - OFFERS.true_value(LOGGER, 100_000)
        assert check.passed and "is better" in check.reason
        assert check.figures["lift"].lower < truth < check.figures["lift"].upper

    def test_the_logger_itself_is_no_improvement_but_is_no_worse(self, offers):
        check = offers.ask(PolicyImprovement(), LOGGER)
        assert not check.passed and "cannot tell" in check.reason
        assert offers.ask(PolicyImprovement(min_lift=-0.5), LOGGER).passed

    def test_a_worse_policy_is_called_worse(self, offers):
        check = offers.ask(PolicyImprovement(), DEEPEST_DISCOUNT)
        assert not check.passed and "is worse" in check.reason

    def test_the_whole_interval_must_clear_the_least_lift(self, offers):
        lift = offers.ask(PolicyImprovement(), EXPERT).figures["lift"]
        assert offers.ask(PolicyImprovement(min_lift=lift.lower - 0.01), EXPERT).passed
        assert not offers.ask(PolicyImprovement(min_lift=lift.lower + 0.01), EXPERT).passed
        assert "not better by enough" in offers.ask(PolicyImprovement(min_lift=lift.upper + 0.01), EXPERT).reason

    def test_more_confidence_or_a_spent_budget_widens_the_interval(self, offers):
        plain = offers.ask(PolicyImprovement(), EXPERT).figures["lift"]
        sure = offers.ask(PolicyImprovement(confidence=0.99), EXPERT).figures["lift"]
        budgeted = offers.ask(PolicyImprovement(), EXPERT, error_share=0.2).figures["lift"]
        assert sure.lower < plain.lower < plain.upper < sure.upper
        assert budgeted.lower == pytest.approx(sure.lower)


class TestWithoutPropensities:
    def test_even_a_clear_lift_is_refused_and_the_reason_names_the_way_out(self, without_propensities):
        check = without_propensities.ask(PolicyImprovement(), EXPERT)
        assert not check.passed and check.figures["lift"].lower > 0
        assert "require_propensities: false" in check.reason

    def test_with_consent_it_passes_and_states_the_assumption(self, without_propensities):
        check = without_propensities.ask(PolicyImprovement(require_propensities=False), EXPERT)
        assert check.passed and "all that the logger saw" in check.reason

    def test_another_estimating_validator_is_no_way_round_the_consent(self, without_propensities):
        listed = make_run_config(OFFERS.config("log.csv") | {"validator": {"SegmentCheck": {"columns": ["tier"]}}})
        verdict = without_propensities.verdict(listed.validator, EXPERT)
        assert [check.name for check in verdict.checks if not check.passed] == ["PolicyImprovement"]
        assert not verdict.should_publish

    def test_a_column_that_is_no_density_is_no_way_round_it(self, tmp_path):
        heating = Heating()
        log = heating.log(12).append_column("action_probability", [np.ones(12 * 24)])
        check = Hearing(heating, log, tmp_path).ask(PolicyImprovement(min_lift=-100.0), heating.logger)
        assert not check.passed and "require_propensities: false" in check.reason


class TestGuardrail:
    @staticmethod
    def mean_discount(policy):
        return OFFERS.episodes(100_000, policy=policy).columns["discount"].mean()

    def test_an_absolute_bound_is_kept_broken_or_undecided(self, offers):
        def ask(bound):
            return offers.ask(Guardrail(metric="discount", direction="at_most", bound=bound), EXPERT)

        kept = ask(0.08)
        level = kept.figures["value"]
        assert kept.passed and level.lower < self.mean_discount(EXPERT) < level.upper
        assert not ask(level.value).passed and "cannot tell" in ask(level.value).reason
        assert not ask(0.04).passed and "breaks" in ask(0.04).reason

    @pytest.mark.parametrize(
        ("direction", "margin", "passes"), [("at_most", 0.0, True), ("at_least", 0.0, False), ("at_least", 0.1, True)]
    )
    def test_a_margin_lies_on_the_bad_side_of_the_loggers_figure(self, offers, direction, margin, passes):
        check = offers.ask(Guardrail(metric="discount", direction=direction, margin=margin), EXPERT)
        truth = self.mean_discount(EXPERT) - self.mean_discount(LOGGER)
        assert check.passed == passes
        assert check.figures["change"].value == pytest.approx(truth, abs=0.005)

    def test_more_confidence_widens_the_interval_that_must_keep_the_limit(self, offers):
        guardrail = Guardrail(metric="discount", direction="at_most", bound=1.0)
        just_kept = replace(guardrail, bound=offers.ask(guardrail, EXPERT).figures["value"].upper)
        assert offers.ask(just_kept, EXPERT).passed
        assert not offers.ask(replace(just_kept, confidence=0.99), EXPERT).passed

    def test_with_both_limits_both_must_hold(self, offers):
        assert not offers.ask(Guardrail(metric="discount", direction="at_most", bound=0.04, margin=1.0), EXPERT).passed

    @pytest.mark.parametrize(("metric", "cause"), [("tier", "holds no numbers"), ("gappy", "empty or infinite in 80")])
    def test_a_metric_that_cannot_be_averaged_is_refused_before_training(self, offers, metric, cause):
        with pytest.raises(DataError, match=cause):
            Guardrail(metric=metric, direction="at_most", bound=1.0).check_fits(offers.setup.log)

    def test_a_column_that_the_splits_did_not_keep_is_a_no_that_says_so(self, offers):
        check = offers.ask(Guardrail(metric="bought", direction="at_least", margin=0.0), EXPERT)
        assert not check.passed and "lack the column 'bought'" in check.reason

    def test_on_episodes_it_judges_the_mean_decision_or_the_discounted_sum(self, tmp_path):
        simulator = Messages()
        hearing, policy = Hearing(simulator, simulator.log(120), tmp_path, keep=("messaged",)), simulator.policy(1, 0.5)
        played = simulator.episodes(3000, seed=1, policy=policy)
        total = replace(played, reward=played.columns["messaged"]).returns(simulator.gamma).mean()
        mean = total / replace(played, reward=np.ones(len(played))).returns(simulator.gamma).mean()
        for per, truth in (("decision", mean), ("episode", total)):
            check = hearing.ask(Guardrail(metric="messaged", direction="at_most", bound=2 * truth, per=per), policy)
            assert check.passed and check.figures["value"].lower < truth < check.figures["value"].upper


class TestSegmentCheck:
    LOYAL_ON_WEB = SegmentCheck(segments={"loyal on the web": "tier = 'loyal' AND channel = 'web'"})

    def test_harm_to_a_group_is_found_behind_a_lift_on_the_whole(self, offers):
        improvement, segments = offers.verdict([PolicyImprovement(), self.LOYAL_ON_WEB], hard_on_the_loyal).checks
        assert improvement.passed and not segments.passed
        assert "'loyal on the web'" in segments.reason

    def test_a_loss_within_the_margin_is_no_harm(self, offers):
        assert offers.ask(replace(self.LOYAL_ON_WEB, margin=10.0), hard_on_the_loyal).passed

    def test_a_policy_that_harms_nobody_passes_with_a_lift_for_each_value(self, offers):
        check = offers.ask(SegmentCheck(columns=("tier", "days_since_order")), EXPERT)
        assert check.passed and len(check.figures) == 3 + 4 + 1
        assert {"tier = new", "days_since_order is missing"} <= set(check.figures)

    def test_intervals_widen_with_the_number_of_segments(self, offers):
        alone = offers.ask(SegmentCheck(segments={"new": "tier = 'new'"}, confidence=0.99), EXPERT).figures["new"]
        among_five = offers.ask(SegmentCheck(columns=("tier", "channel")), EXPERT).figures["tier = new"]
        assert (among_five.lower, among_five.upper) == pytest.approx((alone.lower, alone.upper))

    def test_a_segment_with_no_episode_is_a_no(self, offers):
        check = offers.ask(SegmentCheck(segments={"gold": "tier = 'gold'"}), EXPERT)
        assert not check.passed and "'gold'" in check.reason

    @pytest.mark.parametrize("condition", ["basket + 1", "true"])
    def test_an_expression_that_is_no_condition_on_a_row_is_refused_before_training(self, offers, condition):
        with pytest.raises(ConfigError, match="odd should be a condition"):
            SegmentCheck(segments={"odd": condition}).check_fits(offers.setup.log)


class TestActionShift:
    def test_a_random_logger_does_not_differ_from_itself(self, offers):
        assert offers.ask(ActionShift(max_share=1e-9), LOGGER).passed

    def test_the_share_is_the_total_variation_distance(self, offers):
        states = offers.evaluator.episodes.states
        distance = np.abs(EXPERT(states).probabilities - LOGGER(states).probabilities).sum(1).mean() / 2
        assert offers.ask(ActionShift(max_share=distance + 0.02), EXPERT).passed
        assert not offers.ask(ActionShift(max_share=distance - 0.02), EXPERT).passed

    def test_a_continuous_action_changes_where_it_moves_beyond_the_tolerance(self):
        heating = Heating()
        steady = heating.episodes(5, policy=heating.policy(0, exploration=0))  # 2 kW, of at most 6
        warmer = constant_action(["3"], heating.schema)
        context = SimpleNamespace(policy=warmer, episodes=steady, setup=SimpleNamespace(log=heating))
        assert not ActionShift(max_share=0.999, tolerance=0.1).do_validate(None, context).passed
        assert ActionShift(max_share=0.0, tolerance=0.2).do_validate(None, context).passed

    def test_a_tolerance_for_discrete_actions_is_refused(self, offers):
        with pytest.raises(ConfigError, match="for continuous actions"):
            ActionShift(tolerance=0.3).check_fits(offers.setup.log)


@dataclass(frozen=True, kw_only=True)
class Own(Validator):
    answer: object

    def do_validate(self, output, context):
        return self.answer(context)


class TestVerdict:
    @pytest.mark.parametrize(
        ("answer", "cause"),
        [
            (lambda context: 1 / 0, "ZeroDivisionError"),
            (lambda context: sys.exit(0), "SystemExit"),
            (lambda context: True, "must return a Check"),
            (lambda context: Check("Own", float("nan"), ""), "True or False"),
        ],
    )
    def test_a_validator_that_crashes_counts_as_a_no_and_the_rest_still_run(self, offers, answer, cause):
        verdict = offers.verdict([Own(answer=answer), ServingCheck(), PolicyImprovement()], EXPERT)
        assert [check.passed for check in verdict.checks] == [False, True, True] and not verdict.should_publish
        assert cause in verdict.checks[0].reason

    def test_a_users_validator_sees_the_rows_and_its_answer_can_be_stored(self, offers):
        own = Own(answer=lambda context: Check("Own", context.episodes.reward.min() >= 0, "No refunds."))
        assert json.loads(json.dumps(offers.verdict([own], EXPERT).to_dict()))["should_publish"] is True

    def test_no_validator_is_no_verdict_and_opting_out_passes_anything(self, offers):
        assert not offers.verdict([], EXPERT).should_publish
        assert offers.verdict([NoValidation()], DEEPEST_DISCOUNT).should_publish


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ({"Guardrail": {"metric": "cost", "direction": "at_most"}}, "has no limit"),
        ({"Guardrail": {"metric": "cost", "direction": "down", "bound": 1}}, "at_most"),
        ({"SegmentCheck": {}}, "names no segment"),
        ({"SegmentCheck": {"segments": {"all": "1 = 1; DROP TABLE log"}}}, "one SQL expression"),
        ({"PolicyImprovement": {"confidence": 95}}, "confidence"),
    ],
)
def test_settings_that_cannot_work_are_refused(written, cause):
    with pytest.raises(ConfigError, match=cause):
        parse(AnyValidator, written, key="validator")
