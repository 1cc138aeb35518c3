"""Columns that a resumed run's validators ask for, and that its stored rows lack."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from assay.core.errors import ConfigError
from assay.data.setup import PreparedLog, SetupData
from assay.validators.verdict import required_columns
from assay.workflow.config import RunConfig
from assay.workflow.run import RunInputs
from assay.workflow.stages.prepare import temporary_log


@contextmanager
def with_further_columns(config: RunConfig, inputs: RunInputs, setup: SetupData) -> Iterator[SetupData]:
    """The table is prepared again for them, and not kept. No further column has a say in which split a row is in."""
    stored = setup.log
    lacking = [name for name in required_columns(config.validator) if name not in stored.train.kept_columns]
    if not lacking or inputs.setup_data:
        yield setup
        return
    with temporary_log(config, window=inputs.window_of(stored)) as log:
        if _placing(log) != _placing(stored):
            raise ConfigError(
                f"The validators read '{lacking[0]}', which this run's stored rows lack, and the table is no longer "
                "split as it was. Take that validator out, or start over with --reset."
            )
        yield replace(setup, log=replace(log, split_rule=stored.split_rule))


def _placing(log: PreparedLog) -> tuple[object, ...]:
    sizes = [split and (split.rows, split.episodes) for split in (log.train, log.eval, log.test)]
    return log.fingerprint, log.schema, log.split_rule.key, sizes
