"""What the English names of columns tend to mean. Each list has its likeliest names first."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile

from assay.commands.init.profile import SampledColumn
from assay.core.errors import ConfigError
from assay.core.names import words_of


def has_word(name: str, words: Iterable[str]) -> bool:
    return not set(words_of(name)).isdisjoint(words)


def _list(text: str) -> tuple[str, ...]:
    return tuple(text.split())


PAST = _list(
    "prev previous prior last past lag lagged recent recency before pre since ago history hist historical lifetime "
    "ltv cumulative cum avg average mean median rate ratio freq frequency predicted pred expected est estimated "
    "baseline ever so ytd preferred favourite favorite"
)
LATER = _list("next after post future subsequent")
CHANCE = _list("propensity pscore prob probability proba p chance likelihood")
IDS = _list("id uuid guid key idx index rowid unnamed")
CODES = _list("id code zip zipcode postcode sku")
PERSONAL = _list("email name phone address ip url comment comments note notes description text message feedback")
QUANTITIES = _list("price bid dose dosage amount budget discount torque force power throttle setpoint quantity")
GAINS = _list(
    "reward payoff utility profit margin revenue outcome converted conversion conversions purchased purchase bought "
    "ordered sold booked subscribed renewed retained accepted redeemed clicked click clicks success won responded "
    "response engaged opened sales gmv voted"
)
LOSSES = _list(
    "cost costs loss losses regret penalty expense expenses latency delay wait waiting downtime churn churned "
    "attrition defaulted fraud error errors failed failure failures defect defects waste complaints complaint "
    "complained unsubscribed unsubscribe unsubscribes cancelled canceled cancellation cancellations refund refunds "
    "refunded chargeback bounced bounce abandoned dropout readmitted readmission mortality died death deaths "
    "crashed crashes incidents lost lateness cpa cpc cac"
)
TRAITS = _list(
    "age birth born yob gender sex country region state city zip postcode market locale language device platform os "
    "browser tenure signup tier segment plan vip income risk"
)
"""What a customer is rather than does. Rules go by these, and a decision seldom changes them."""
ACTIVITY = _list(
    "visit visits visited session sessions view views viewed pageviews pages open opens opened click clicks clicked "
    "login logins order orders purchases engagement activity active used usage redemptions minutes seconds"
)
DELIVERY = _list("attempt retry retries delivery offset partition batch file source received ingested loaded")
GROUPS = _list(
    "school class classroom household family village cluster site clinic hospital store shop branch office team "
    "company district city geo"
)
OTHER_OUTCOMES = _list(
    "unsubscribe unsubscribed unsub churn churned cancelled canceled refund refunded returned complained complaint "
    "bounced dismissed cost dwell regret label target result truncated timeout done terminal terminated "
    "metrics advantage"
)


_MEASURES = _list("amount value total count sum flag ind time at date ts seconds minutes usd eur gbp cents")


def is_outcome(name: str) -> bool:
    """As `clicked_email` and `purchase_amount` are, unlike `sales_region` and `target_temperature`."""
    words = [word for word in words_of(name) if word not in _MEASURES and not any(map(str.isdigit, word))]
    said = [word for word in words if word in GAINS + OTHER_OUTCOMES]
    return any(word == words[-1] or word.endswith("ed") or word in ("reward", "outcome") for word in said)


def ends_with(name: str, words: Iterable[str]) -> bool:
    return not set(words_of(name)[-1:]).isdisjoint(words)


def is_of_the_past(name: str) -> bool:
    """As `last_action`, `click_rate`, `n_purchases` and `revenue_30d` are."""
    counts = words_of(name)[:1] in (("n",), ("num",), ("total",), ("days",)) or words_of(name)[-1:] == ("count",)
    return counts or has_word(name, PAST) or any(re.fullmatch(r"\d+(d|w|m|h|y|days?)", word) for word in words_of(name))


@dataclass(frozen=True)
class Vocabulary:
    sure: tuple[str, ...]
    """Whole names that can hardly mean anything else."""
    likely: tuple[str, ...] = ()
    """Whole names, tried next."""
    words: tuple[str, ...] = ()
    """Any word of a name, tried last."""
    unless: tuple[str, ...] = ()
    """Words that undo one of those."""

    def is_sure(self, column: SampledColumn) -> bool:
        return _joined(column.name) in self.sure

    def matches(self, columns: Sequence[SampledColumn]) -> list[SampledColumn]:
        """The likeliest first."""
        whole = [column for name in self.sure + self.likely for column in columns if _joined(column.name) == name]
        others = [c for c in columns if not is_of_the_past(c.name) and not has_word(c.name, self.unless + LATER)]
        return list(dict.fromkeys([*whole, *(c for word in self.words for c in others if word in words_of(c.name))]))


def _joined(name: str) -> str:
    """An entry of a struct goes by its key."""
    return "_".join(words_of(name.rpartition(".")[2]))


def _with_ids(text: str) -> tuple[str, ...]:
    return tuple(f"{name}{end}" for name in text.split() for end in ("_id", "", "id", "_key", "_uuid", "_no"))


_OFFERED = _list("possible allowed available eligible valid legal candidate candidates options")

_NO_ACTION = (*CHANCE, *_OFFERED, *GAINS, *_list("mask time at date score cost feature features affinity category"))

ACTION = Vocabulary(
    sure=_list("action logged_action chosen_action action_taken action_name action_id actions"),
    likely=_list("treatment arm variant decision choice"),
    words=_list("action treatment treated arm variant chosen selected assigned shown recommended offered intervention"),
    unless=_NO_ACTION,
)
LEVER = Vocabulary(
    sure=(),
    words=(
        *_list("recommendation offer promo promotion coupon creative banner ad item article product template"),
        *_list("notification nudge sent message campaign channel"),
        *QUANTITIES,
    ),
    unless=_NO_ACTION,
)
"""What one team decides is what another observes."""
ARM = Vocabulary(sure=(), words=_list("group segment condition bucket cell cohort"), unless=_NO_ACTION)
"""These name an experiment's arms only where one of their values is a control."""
TREATMENTS = _list("action treatment treat treated send sent offered")
"""Flags that share one of these, as `email_sent` and `sms_sent` do, make one action together."""
CONTROLS = _list("control holdout placebo treatment treated no")
REWARD = Vocabulary(
    sure=_list("reward rewards"), likely=_list("r y"), words=GAINS + LOSSES, unless=(*CHANCE, *IDS, "at", "date")
)
DECISION = Vocabulary(
    sure=("decision_id",), likely=_with_ids("event request impression exposure assignment message send log")
)
PROPENSITY = Vocabulary(
    sure=_list("action_probability propensity action_prob action_propensity propensity_score pscore"),
    likely=_list("action_density logged_density logging_density density"),
    words=CHANCE,
    unless=(*GAINS, *OTHER_OUTCOMES, "buy", "to", "default", "fraud", "rain", "risk", "value"),
)
POSSIBLE_ACTIONS = Vocabulary(sure=("possible_actions",), words=(*_OFFERED, "actions", "choices"))
EPISODE = Vocabulary(
    sure=("mdp_id", *_with_ids("episode trajectory traj")),
    likely=_with_ids("ep session journey game match conversation dialogue rollout run trip stay admission case"),
)
UNIT = Vocabulary(
    sure=("unit_id",),
    likely=(
        *_with_ids("user customer cust client patient account member subscriber player student learner visitor"),
        *_list("uid person_id subject_id household_id device_id cookie_id shopper_id driver_id machine_id"),
    ),
)
STEP = Vocabulary(
    sure=_list("sequence_number step timestep time_step step_number step_index step_id seq seq_no seq_num sequence"),
    likely=_list("t turn round tick period day week month visit"),
    words=_list("step turn round seq sequence visit touch week day period"),
    unless=("of",),
)
TIME = Vocabulary(
    sure=("timestamp",),
    likely=_list("ts time datetime date_time at event_time decided_at decision_time sent_at shown_at created_at date"),
    words=_list("timestamp ts time datetime at date day when"),
    unless=(*GAINS, *OTHER_OUTCOMES, *_list("signup sign birth born joined registered registration first start end")),
)
TERMINAL = Vocabulary(
    sure=_list("terminal terminals is_terminal terminated terminations done dones is_done"),
    likely=("episode_end",),
    words=_list("ended end finished final over churned churn unsubscribed cancelled canceled died discharged left"),
)
TRUNCATED = Vocabulary(sure=_list("timeouts timeout truncated truncations is_truncated time_limit_truncated"))
WEIGHT = Vocabulary(
    sure=_list("sample_weight sample_weights sampling_weight row_weight case_weight survey_weight"),
    likely=_list("weight weights wt w count counts cnt n freq frequency rows n_rows users n_users customers"),
)
LAST_ROW = Vocabulary(sure=_list("is_last last_step is_last_step"))
"""True where an episode ended, and also where it was cut off."""
VERSION = Vocabulary(sure=("policy_version",))

_QUALIFIERS = {"per", "after", "before", "minus", "less", "of", "to", "until", "from", "by", "without", "with"}
_REVERSALS = {
    *("no", "not", "non", "neg", "negative", "free", "efficiency"),
    *("saved", "saving", "savings", "avoided", "prevented", "recovered", "reduction"),
}
_LOSS_PHRASES = {
    *((word, "time") for word in ("response", "load", "delivery", "resolution", "handle", "handling", "lead")),
    *((word, "time") for word in ("travel", "processing", "queue", "repair", "cycle")),
    *((word, "spend") for word in ("ad", "ads", "marketing", "media", "cloud")),
    ("opt", "out"),
    ("opted", "out"),
    ("no", "show"),
    ("default",),
    ("is", "default"),
}
_DURATIONS = {"time", "duration", "ms", "seconds", "secs", "minutes", "mins", "hours", "days", "length"}
_WELCOME_DURATIONS = {"watch", "watched", "dwell", "session", "play", "played", "read", "listen", "active", "survival"}


def is_loss(name: str) -> bool:
    """As `total_cost`, `cost_per_click` and `lost_sales` are, unlike `revenue_after_cost` and `cost_saved`."""
    words = words_of(name)
    head = tuple(takewhile(lambda word: word not in _QUALIFIERS, words))
    if head[:2] in _LOSS_PHRASES or head[-2:] in _LOSS_PHRASES:
        return True
    outcomes = [word for word in head if word in LOSSES + GAINS]
    is_bad = "lost" in head or (bool(outcomes) and outcomes[-1] in LOSSES)
    return is_bad and "weight" not in head and _REVERSALS.isdisjoint(words) and words[:2] != ("net", "of")


def lower_is_better(name: str, better: str | None) -> bool:
    """`better` is the user's own word, where given."""
    if better or is_loss(name):
        return better != "higher"
    words = set(words_of(name))
    if words & _DURATIONS and not words & _WELCOME_DURATIONS and (words & {"to", "until"} or words.isdisjoint(GAINS)):
        raise ConfigError(
            f"'{name}' looks like a duration, and its name doesn't say whether a long one is good. "
            "Give --better higher or --better lower."
        )
    return False
