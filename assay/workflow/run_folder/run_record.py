"""`run.json`: which run a folder holds, and what it ran with."""

import json
import platform
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from typing import Any, Self

from assay.core.config.base import dump_redacted
from assay.core.errors import ConfigError, suggest
from assay.core.files.run_files import BEST_CONFIG_FILE, PREDICTIONS, SQL_FILES
from assay.core.records import Record
from assay.core.release import VERSION
from assay.data.spec import Fold, Folds
from assay.registry.lineage import Origin
from assay.workflow.config import RunConfig

_LIBRARIES = ("torch", "lightning", "numpy", "duckdb", "scipy", "scikit-learn", "pandas", "pyarrow", "ray")


def library_versions(names: Iterable[str]) -> dict[str, str]:
    """Of Assay, Python, and those that are installed."""
    found = {"assay": VERSION, "python": platform.python_version()}
    for name in names:
        with suppress(PackageNotFoundError):
            found.setdefault(name, version(name))
    return found


def _further_libraries(config: RunConfig) -> list[str]:
    """Spark where it prepares the table, and the distribution of a plug-in's manager."""
    package = type(config.model).__module__.partition(".")[0]
    of_plug_in = [] if package == "assay" else packages_distributions().get(package, [])
    return [*(["pyspark"] if config.input_table_spec.chosen_engine.tag == "Spark" else []), *of_plug_in]


@dataclass(frozen=True, kw_only=True)
class RunRecord(Record):
    workflow_id: str
    named_model_ids: dict[str, str]
    started: str
    versions: dict[str, str]
    gamma: float
    """With `seed`, what it takes to judge the policy where the manager's class is not at hand."""
    seed: int
    policy_files: list[str]
    """What this config writes of the policy. A reset leaves other files, even those with similar names."""
    config_json: str | None = None
    """What a resume compares its config with, since people edit the folder's config.yaml and resume from that."""
    earlier_verdicts: int = 0
    """Verdicts that this folder's test rows gave on policies with fewer epochs."""
    verdict_is_outdated: bool = False
    """The validators have changed since the folder's verdict was reached."""
    origin: Origin | None = None

    @property
    def config(self) -> dict[str, Any]:
        return dict(json.loads(self.config_json or "{}"))

    @property
    def experiment_name(self) -> str | None:
        """None without a sweep."""
        return str(tuning["experiment_name"]) if (tuning := self.config.get("tuning")) else None

    @property
    def nested_folds(self) -> list[Fold]:
        """Empty for one of them."""
        folds = self.config.get("input_table_spec", {}).get("folds")
        return Folds(outer=folds["outer"], inner=folds["inner"]).all() if folds and not folds["only"] else []

    @property
    def compares_epochs(self) -> bool:
        return all(each["eval_parameters"]["calc_cpe_in_training"] for each in self.config.get("model", {}).values())

    @classmethod
    def new(cls, config: RunConfig, model_ids: Mapping[str, object] | None) -> Self:
        from assay.serving.export import exported_files  # a record is read without torch

        names, given = config.model.serving_module_names(), model_ids or {}
        for name in given.keys() - set(names):
            raise ConfigError(f"named_model_ids: {config.model.tag} exports no '{name}'. {suggest(name, names)}")
        return cls(
            workflow_id=uuid.uuid4().hex,
            named_model_ids={name: str(given.get(name, uuid.uuid4().hex)) for name in names},
            started=datetime.now(UTC).isoformat(timespec="seconds"),
            versions=library_versions([*_LIBRARIES, *_further_libraries(config)]),
            gamma=config.model.horizon.gamma,
            seed=config.seed,
            policy_files=[
                *exported_files(names, config.serving_options),
                *(f"{PREDICTIONS}/{split}.parquet" for split in config.prediction_splits),
                *(SQL_FILES.values() if config.model.has_sql or config.tuning else []),
                *([BEST_CONFIG_FILE] if config.tuning else []),
            ],
            config_json=json.dumps(dump_redacted(config)),
        )
