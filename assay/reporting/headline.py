"""What a reader must learn before any figure: that the policy is one action for everyone, or no better than that."""

from assay.core.results.evaluation import ConstantAction, Evaluation, SoleAction
from assay.core.wording import percent, with_interval


def headline(evaluation: Evaluation) -> str:
    """Empty for a policy that the log shows to beat the best constant action."""
    sole, baseline = evaluation.sole_action, evaluation.baseline
    sentences = [_one_action(sole)] if sole else []
    if baseline and baseline.is_the_policy:
        subject = "That is the baseline itself" if sole else "The policy decides as the baseline does"
        sentences.append(f"{subject}, so apart from exploration it changes nothing.")
    return " ".join(filter(None, [*sentences, _no_better(evaluation)]))


def recipients(constant: ConstantAction) -> str:
    return (
        "everyone"
        if constant.share == 1
        else f"the random {percent(round(constant.share, 3))} that the budget pays for"
    )


def _one_action(sole: SoleAction) -> str:
    if sole.share == 1:
        return f"The policy is one action for everyone: always '{sole.action}'."
    return f"The policy is one action for nearly everyone: '{sole.action}', in {percent(sole.share)} of decisions."


def _no_better(evaluation: Evaluation) -> str:
    constant, sole = evaluation.best_constant_action, evaluation.sole_action
    if constant is None or constant.lift is None or constant.lift.lower > 0:
        return ""
    if sole and sole.action == constant.action:
        return ""
    rival = f"the best constant action, '{constant.action}' for {recipients(constant)}"
    lift = f"the lift over that is {with_interval(constant.lift, evaluation.confidence)}"
    if constant.lift.upper < 0:
        return f"The policy is worse than {rival}: {lift}."
    return f"The policy {'may be' if constant.lift.value > 0 else 'seems'} no better than {rival}: {lift}."
