"""A log with a row for each candidate, which becomes one with a row for each decision before anything else is read."""

from collections.abc import Collection
from dataclasses import dataclass

from assay.core.errors import ConfigError
from assay.data.columns.table import Column
from assay.data.items.candidate_rows import NO_FEATURES, CandidateRows
from assay.data.items.item_table import item_features
from assay.data.items.source import KEY
from assay.data.spec import ItemTable


@dataclass(frozen=True)
class Gathered:
    rows: CandidateRows
    possible: Column
    varying: set[Column]
    """The columns that differed among a decision's rows. The chosen row's value would give its action away."""
    features: list[str]
    """The items' own, as the entries of `possible` are named."""

    def refuse_varying(self, columns: Collection[Column], key: str) -> None:
        for column in columns:
            if column.path[0] in {each.name for each in self.varying}:
                raise ConfigError(
                    f"{key} has '{column.name}', which differs among the rows of one '{self.rows.decision.name}', and "
                    f"so describes a candidate. Take it out, or list it in {KEY}.features."
                )


def gather_log(rows: CandidateRows, action: Column, spec: ItemTable, roles: Collection[Column]) -> Gathered:
    """`roles` are the columns that no pattern among the items' features may match."""
    varying, features = rows.varying(rows.values.table.columns), NO_FEATURES
    chosen = rows.chosen(action)
    rows.require_one(chosen)
    if spec.table_name is None:
        if spec.features is None:
            raise ConfigError(f"{KEY}.features must list the log's columns that describe a candidate, or be [].")
        features = item_features(spec.features, rows.values, rows.candidate, *roles)
        for column in rows.revealing([value.column for value in features.values.values()], chosen):
            raise ConfigError(
                f"{KEY}.features has '{column.name}', which is the same on all rows but the chosen ones, and so was "
                "written after the decision. Take it out."
            )
    return Gathered(rows, rows.gather(spec.id, features, chosen), varying, list(features.values))
