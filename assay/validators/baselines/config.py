"""A baseline as a config writes it, and as a policy on a log."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import GetCoreSchemaHandler, ValidationInfo
from pydantic_core import CoreSchema, core_schema

from assay.core.config.base import Config, adapter, quoted
from assay.core.config.fields import Name
from assay.core.config.union import ONE_OR_MANY
from assay.core.errors import ConfigError
from assay.data.schema import LogSchema
from assay.evaluation.baselines import BEST_CONSTANT, GRID_POINTS, LOGGER, BaselinePolicy
from assay.validators.baselines.pages import sorted_page

KEY = "PolicyImprovement.baseline"
_KEYWORDS = {"logged": LOGGER, "best_constant": BEST_CONSTANT}


@dataclass(frozen=True, kw_only=True)
class NamedBaseline(Config):
    """A baseline that you name. It never explores, but takes a random allowed action where its own is forbidden."""

    action: Annotated[tuple[Name, ...], ONE_OR_MANY] = ()
    """Always this action, such as the control arm. For a continuous action, a number for each of its columns.
    For a ranking, a fixed page: items from the top down."""
    rule: Annotated[tuple[Name, ...], ONE_OR_MANY] = ()
    """A SQL expression that gives the action, or one for each column of a continuous action. For single decisions it
    may read any column that was known before the decision; on episodes, only features."""
    sort_by: Name | None = None
    """For a ranking: the candidates in the order of a number among `item_table.features`, as in `price desc`."""

    def check(self) -> None:
        if sum(map(bool, (self.action, self.rule, self.sort_by))) != 1:
            raise ValueError("takes one of `action` and `rule`, as in {action: control}, or for a ranking `sort_by`.")
        self.columns()  # refuses a rule that is no SQL

    def columns(self) -> tuple[str, ...]:
        if not self.rule:
            return ()
        from assay.data.columns.expressions import columns_in  # sqlglot is slow to import

        return tuple(sorted({name for sql in self.rule for name in columns_in(sql, f"{KEY}.rule")}))


class _KeywordOrPolicy:
    """Pydantic's own union would report each mistake once for every member."""

    @staticmethod
    def _validate(value: object, info: ValidationInfo) -> object:
        if isinstance(value, Mapping | NamedBaseline):
            return adapter(NamedBaseline).validate_python(value, context=info.context)
        if isinstance(value, str) and value in _KEYWORDS:
            return value
        raise ValueError(f"should be logged, best_constant, {{action: NAME}} or {{rule: SQL}}, not {quoted(value)}.")

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.with_info_plain_validator_function(self._validate, json_schema_input_schema=handler(source))


BaselineConfig = Annotated[Literal["logged", "best_constant"] | NamedBaseline, _KeywordOrPolicy()]


def baseline_on(
    schema: LogSchema, config: BaselineConfig, on_absent: Callable[[str], None] | None = None
) -> BaselinePolicy:
    """`on_absent` is told of each text that a rule looks for in vain."""
    if not isinstance(config, NamedBaseline):
        space = schema.action_space
        if config == "best_constant" and not (space.labels or len(space.low) in GRID_POINTS):
            raise ConfigError(
                f"{KEY}: best_constant picks among named actions, or amounts of up to {max(GRID_POINTS)} numbers, and "
                f"this log's {schema.kind} actions are neither. "
                "Compare with the logger, or for a continuous action name an amount: {action: NUMBER}."
            )
        return _KEYWORDS[config]
    from assay.validators.baselines.rules import constant_action, sql_rule  # sqlglot is slow to import

    if config.sort_by:
        return BaselinePolicy(f"sorting by {config.sort_by}", sorted_page(config.sort_by, schema, f"{KEY}.sort_by"))
    if config.action:
        named = ", ".join(f"'{name}'" for name in config.action)
        return BaselinePolicy(f"always {named}", constant_action(config.action, schema, f"{KEY}.action"))
    policy = sql_rule(config.rule, schema, f"{KEY}.rule", config.columns(), on_absent)
    return BaselinePolicy(f"the rule {'; '.join(' '.join(sql.split()) for sql in config.rule)}", policy)
