"""From a config to splits and features, refusing on the way whatever would fail later."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from assay.core.config.base import dump, hidden_keys
from assay.core.console import note, warn
from assay.core.errors import ConfigError, DataError
from assay.core.files.atomic import private_folder
from assay.core.files.layout import remove_own
from assay.core.files.run_files import SETUP_FILE, SPLITS
from assay.core.wording import counted
from assay.data.io.staging import remove_staged
from assay.data.prepare.identify import identify, require_features
from assay.data.prepare.preparation import prepare as prepare_table
from assay.data.prepare.request import Request, Window
from assay.data.setup import PreparedLog, SetupData
from assay.data.spec import CrossFit, RewardOptions
from assay.evaluation.models.support import find_gaps
from assay.features.normalization import STATE, NormalizationData
from assay.features.options import PreprocessingOptions
from assay.model_managers.union import choose_kind, require_fit
from assay.publishers.file_system import first_registry
from assay.registry.interface import stored_schema
from assay.training.action_kinds import KINDS
from assay.training.hardware import check_hardware
from assay.training.startup.earlier_run import require_same_manager
from assay.tuning.check import check_sweep
from assay.tuning.search.tunables import TrialConfig
from assay.validators.verdict import required_columns
from assay.workflow.budget import in_fold, with_budget
from assay.workflow.champion import check_contest, live_split_key
from assay.workflow.config import RunConfig
from assay.workflow.leakage import check_rows_keep_their_split, check_warm_start
from assay.workflow.run import Run, RunInputs
from assay.workflow.run_folder.folder import ROWS, STORED_ROWS
from assay.workflow.run_folder.row_copies import admit_readers
from assay.workflow.stages.foresee import check_validators


def prepare(run: Run) -> SetupData:
    if run.has(SETUP_FILE):
        return SetupData.load(run.folder / SETUP_FILE)
    note(f"Preparing the table in {run.folder}")
    setup = prepare_setup(run.config, run.folder, run.inputs)
    problem, summary = setup.problem(), setup.log.summary
    in_episodes = f" in {counted(summary.episodes, 'episode')}" if setup.log.schema.sequential else ""
    whose = " a fold's policy" if setup.log.cells else ""
    rows = "slates" if setup.log.schema.noun == "slate" else "rows"
    note(f"{summary.rows:,} {rows}{in_episodes}, of which {problem.rows:,} {rows} train{whose}.")
    if summary.outcomes:
        note(summary.outcomes.sentence)
    for warning in (*summary.warnings, *(text for data in problem.normalization.values() for text in data.warnings)):
        warn(warning)
    admit_readers(run, STORED_ROWS)
    setup.save(run.folder / SETUP_FILE)
    return setup


def prepare_fold(run: Run, first: SetupData, root: Path) -> SetupData:
    """Fit a fold's features on its own training rows. `first` is the setup of the whole run, in the folder `root`."""
    config, log = run.config, run.inputs.fold_log
    if log is None or run.has(SETUP_FILE):
        return prepare(run)
    setup, earlier = replace(first, log=log), _earlier_setup(config)
    setup.problem()  # refuses an empty train split
    _check_eval_split(config, log)
    if log.test is None and config.input_table_spec.folds:
        raise DataError(f"The test split of fold {run.folder.name} is empty. Lower input_table_spec.folds.outer.")
    if earlier:
        check_warm_start(log, earlier.log, config.input_table_spec)
    if log.train.spans != first.log.train.spans:
        features = _features(config, log, run.inputs, earlier)
        state = features[STATE].without_personal_data(first.normalization_data_map[STATE])
        setup = SetupData(log, features | {STATE: state})
        if first.gaps:  # they were sought in the whole log, and only their place among the inputs differs
            setup = with_gaps(config, setup)
    setup = replace(setup, budget=in_fold(first.budget, log, config.seed))
    setup.save(run.folder / SETUP_FILE, root)
    return setup


def check_settings(config: RunConfig) -> None:
    """Refuse keys that contradict one another, before the table is read."""
    for key in hidden_keys(dump(replace(config, recurring=None))):
        raise ConfigError(f"{key}: its secret was left out when this config was stored. Put it back.")
    if config.input_table_spec.cross_fit and set(config.prediction_splits) - {"test"}:
        raise ConfigError("prediction_splits: with cross_fit every row is in the test split. Remove this key.")
    if config.warmstart_path:
        if not (Path(config.warmstart_path) / SETUP_FILE).exists():
            raise ConfigError(
                f"warmstart_path: {config.warmstart_path} has no {SETUP_FILE}. "
                "Give the folder of an earlier run or of a published version."
            )
        require_same_manager(Path(config.warmstart_path), config.model.tag)
    if config.tuning:
        base = TrialConfig(config.model, config.reader_options, config.trainer_options)
        warm_start = config.warmstart_path is not None
        check_sweep(config.tuning, base, config.resource_options, config.num_epochs, config.use_gpu, warm_start)
    else:
        check_hardware(config.use_gpu, config.resource_options, config.trainer_options)


def prepare_setup(config: RunConfig, folder: Path, inputs: RunInputs | None = None) -> SetupData:
    """Write the splits into `folder` and settle the features."""
    inputs = inputs or RunInputs()
    if inputs.setup_data:
        _check_prepared_alike(config, inputs.window, inputs.setup_data.log)
        return setup_of(config, inputs.setup_data.log, inputs)
    log = prepare_log(config, inputs.window, folder, like=inputs.repeats)
    try:
        return setup_of(config, log, inputs)
    except BaseException:
        _remove_staged(config, log)
        raise


def setup_of(config: RunConfig, log: PreparedLog, inputs: RunInputs) -> SetupData:
    """Refuse a log that doesn't fit the config, and settle its features."""
    earlier = _earlier_setup(config)
    _check_fit(config, log)
    if earlier:
        check_warm_start(log, earlier.log, config.input_table_spec)
    setup = with_budget(config, with_gaps(config, SetupData(log, _features(config, log, inputs, earlier))))
    check_contest(config, setup)
    if earlier:
        check_rows_keep_their_split(log, earlier.log)
    return setup


def with_gaps(config: RunConfig, setup: SetupData) -> SetupData:
    state = setup.normalization_data_map[STATE]
    return replace(setup, gaps=find_gaps(setup.log, state, config.model.named_actions, config.seed))


def prepare_log(
    config: RunConfig,
    window: Window | None,
    folder: Path,
    actions: tuple[str, ...] = (),
    like: Path | None = None,
    keep: tuple[str, ...] = (),
) -> PreparedLog:
    """`actions` are names to include although the log may lack them, and `keep` further columns.

    The version `like` stands for the live one.
    """
    manager, spec = config.model, config.input_table_spec
    known = SetupData.load(like / SETUP_FILE).log if like else None
    cost_column = config.budget.column if config.budget else None
    request = Request(
        kind=lambda possible: choose_kind(manager, possible),
        gamma=manager.horizon.gamma,
        reward_options=config.reward_options,
        resources=config.resource_options,
        discount_by_time=manager.discount_by_time,
        time_unit=manager.time_unit,
        keep=(*required_columns(config.validator), *filter(None, [cost_column]), *keep),
        actions=(*manager.named_actions, *actions),
        most_places=manager.most_places,
        window=window,
        earlier_actions=tuple(known.schema.actions) if known else _earlier_actions(config),
        earlier_split_key=tuple(known.split_rule.key) if known else live_split_key(config.publisher),
    )
    rows = folder.absolute() / SPLITS / ROWS
    remove_own(folder, STORED_ROWS)
    with private_folder(rows) as private:
        log = prepare_table(spec, request, private)
        if spec.staging_path:
            return log
        rows.mkdir(exist_ok=True)
        for file in Path(log.train.location).iterdir():
            file.rename(rows / file.name)
    return log.relocated(lambda _: str(rows))


def _earlier_actions(config: RunConfig) -> tuple[str, ...]:
    folders = [Path(config.warmstart_path)] if config.warmstart_path else []
    with suppress(DataError):  # later checks say what is wrong with either
        if (registry := first_registry(config.publisher)) and (live := registry.live()):
            folders.append(live.folder)
        return tuple(name for folder in folders for name in stored_schema(folder).actions)
    return ()


@contextmanager
def temporary_log(
    config: RunConfig,
    actions: tuple[str, ...] = (),
    window: Window | None = None,
    like: Path | None = None,
    keep: tuple[str, ...] = (),
) -> Iterator[PreparedLog]:
    """A prepared log that is not kept, not even in `staging_path`."""
    with tempfile.TemporaryDirectory(prefix="assay-") as folder:
        log = prepare_log(config, window, Path(folder), actions, like, keep)
        try:
            yield log
        finally:
            _remove_staged(config, log)


def _earlier_setup(config: RunConfig) -> SetupData | None:
    return SetupData.load(Path(config.warmstart_path) / SETUP_FILE) if config.warmstart_path else None


def _remove_staged(config: RunConfig, log: PreparedLog) -> None:
    """Of a log that was prepared just now, in a folder with a name of its own."""
    if config.input_table_spec.staging_path:
        remove_staged(log.train.location)


def _check_prepared_alike(config: RunConfig, window: Window | None, log: PreparedLog) -> None:
    """Refuse what only a new preparation of the table could bring about."""
    manager, spec, rule = config.model, config.input_table_spec, log.split_rule
    if spec.folds and not spec.folds.only:
        raise ConfigError("setup_data is one split, and folds need a split each. Pass it as saved_setup_data.")
    if spec.cross_fit != (CrossFit(folds=rule.folds) if rule.is_cross_fit else None):
        how = f"for cross_fit with {rule.folds} folds" if rule.is_cross_fit else "without cross_fit"
        raise ConfigError(
            f"setup_data was prepared {how}. Set input_table_spec.cross_fit as before, or pass it as saved_setup_data."
        )
    if window or config.reward_options != RewardOptions():
        raise ConfigError(
            "setup_data holds its rows and rewards already, so reward_options and a period's window can't change them. "
            "Leave them out, or pass it as saved_setup_data."
        )
    if manager.horizon.gamma and log.summary.ends_unstated:
        raise ConfigError(
            "setup_data was prepared for a model that ignores the future, and nothing says where its episodes end. "
            "Set input_table_spec.episode_end, and pass it as saved_setup_data."
        )
    time_unit = manager.time_unit if manager.discount_by_time else None
    if manager.horizon.gamma and time_unit != log.time_unit:
        prepared, asked = (
            "step" if unit is None else f"time, in units of {unit:g}" for unit in (log.time_unit, time_unit)
        )
        raise ConfigError(
            f"setup_data was prepared to discount by {prepared}, and the model discounts by {asked}. Set its "
            "use_seq_num_diff_as_time_diff and time_diff_unit_length as before, or pass it as saved_setup_data."
        )
    if manager.most_places not in (None, log.schema.action_space.slate_size):
        raise ConfigError(
            "setup_data holds slates of another slate_size. Set it as before, or pass it as saved_setup_data."
        )
    if lacking := [name for name in manager.named_actions if name not in log.schema.actions]:
        raise ConfigError(
            f"setup_data holds its actions already, and lacks these of the model's: {', '.join(lacking[:10])}. "
            "Leave them out, or pass it as saved_setup_data."
        )


def _check_fit(config: RunConfig, log: PreparedLog) -> None:
    require_fit(config.model, log.schema)
    check_cross_fit(config, log)
    config.serving_options.check_fits(log.schema.kind)
    config.serving_options.check_features(log.schema)
    check_validators(config, log)
    _check_eval_split(config, log)


def check_cross_fit(config: RunConfig, log: PreparedLog) -> None:
    if not log.split_rule.is_cross_fit:
        return
    remedy = "Remove it from input_table_spec, and a test split will judge."
    if not log.schema.action_space.can_be_mixed:
        raise ConfigError(
            f"cross_fit ships a mixture of policies, which {log.schema.kind} actions can't be served as. {remedy}"
        )
    if config.model.horizon.gamma and log.schema.sequential:
        raise ConfigError(
            "cross_fit is for single decisions, and this log has episodes, over which a mixture's value is not the "
            f"mean of its policies' values. {remedy}"
        )


def _check_eval_split(config: RunConfig, log: PreparedLog) -> None:
    if config.tuning and log.eval is None:
        remedy = "Log more rows, or use fewer folds." if log.split_rule.folds else "Raise eval_table_sample."
        raise ConfigError(f"tuning: trials compete on the eval split, and it is empty. {remedy}")


def _features(
    config: RunConfig, log: PreparedLog, inputs: RunInputs, earlier: SetupData | None
) -> dict[str, NormalizationData]:
    manager, features = config.model, inputs.features
    if features is not None and manager.preprocessing_options != PreprocessingOptions():
        _check_options_hold(manager.preprocessing_options, features, log, config.seed)
    if features is None and not earlier and (data_module := manager.get_data_module()):
        features = data_module.prepare(log)
    if features is None:
        kept = earlier.normalization_data_map if earlier else None
        return identify(log, manager.preprocessing_options, config.seed, kept)
    if set(features) != set(
        keys := [*dict.fromkeys([*manager.required_normalization_keys, *KINDS[log.schema.kind].inputs])]
    ):
        raise ConfigError(f"normalization_data_map: {manager.tag} needs the keys {keys}, not {list(features)}.")
    require_features(features, log.schema)
    today = identify(log, manager.preprocessing_options, config.seed)[STATE]
    return {**features, STATE: features[STATE].without_personal_data(today)}


def _check_options_hold(
    options: PreprocessingOptions, given: Mapping[str, NormalizationData], log: PreparedLog, seed: int
) -> None:
    """Given features are used as they are, so they must be encoded as the options ask."""
    asked, usual = (identify(log, each, seed) for each in (options, PreprocessingOptions()))
    for key in asked.keys() & given.keys():
        for name, spec in given[key].features.items():
            wanted = asked[key].features.get(name)
            if wanted is None or (wanted == usual[key].features.get(name) and name not in options.feature_overrides):
                continue
            is_alike = (spec.feature_type, spec.embedded) == (wanted.feature_type, wanted.embedded)
            if not (spec == wanted if key in options.normalization_files else is_alike):
                raise ConfigError(
                    f"The given features encode '{name}' ({spec.feature_type}) otherwise than preprocessing_options "
                    f"ask ({wanted.feature_type}). Remove those options, or let the features be identified afresh."
                )
