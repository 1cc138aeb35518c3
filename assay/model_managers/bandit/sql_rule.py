"""A rule that a team has already, as a policy to judge, export and publish."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar

from assay.core.config.fields import Tunable
from assay.core.errors import ConfigError, suggest
from assay.data.problem import Problem
from assay.features.look_alikes import respellings, spelled_out
from assay.features.normalization import STATE
from assay.model_managers.bandit.method import BanditMethod
from assay.nets.networks import NetBuilder
from assay.nets.optimizers import Optimizer

if TYPE_CHECKING:
    from assay.model_managers.learners.base import ServedLearner
    from assay.rules.rule import Rule

KEY = "SqlRule.rule"


@dataclass(frozen=True, kw_only=True)
class SqlRule(BanditMethod):
    """Your own rule. Nothing is learned. Where its action is forbidden, the first allowed one by name is taken."""

    trains_network: ClassVar[bool] = False
    is_solved: ClassVar[bool] = True
    has_sql: ClassVar[bool] = True

    rule: Annotated[str, Tunable(shapes_network=True)]
    """One SQL expression over the features that names the action, as in `CASE WHEN days > 90 THEN 'a' ELSE 'b' END`."""

    def check_problem(self, problem: Problem) -> None:
        """A misspelt category is valid SQL, and makes a good rule look useless."""
        for name, texts in self.parsed(problem).texts.items():
            known = problem.normalization[STATE].features[name].categories
            for pair in respellings(texts, set(known) - set(texts)).items():
                raise ConfigError(
                    f"{spelled_out(pair)} count as different: {KEY} has the first, and '{name}' the second. "
                    "Write the table's spelling, or name both."
                )

    def parsed(self, problem: Problem) -> "Rule":
        from assay.rules.parsing import parse_rule  # sqlglot is slow to import

        return parse_rule(self.rule, problem.schema, KEY)

    def rare_texts(self, problem: Problem) -> list[str]:
        specs = problem.normalization[STATE].features
        return [
            f"{KEY} looks for '{text}' in '{name}', which is not among its common values. {suggest(text, known)}"
            for name, texts in self.parsed(problem).texts.items()
            for text in texts
            if text not in (known := specs[name].categories)
        ]

    def build_learner(self, problem: Problem, net_builder: NetBuilder, optimizer: Optimizer) -> "ServedLearner":
        from assay.model_managers.learners.bandit.rules import SqlRuleLearner

        return SqlRuleLearner(self, problem)
