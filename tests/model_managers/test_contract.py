"""What every member of the union does. A new one is tested by being in it."""

import functools
import json
import math

import numpy as np
import onnx
import pytest
import torch

from assay.core.config.base import dump, parse
from assay.evaluation.selection import Selector
from assay.model_managers.bandit.manager import BANDIT_METHODS
from assay.model_managers.bandit.sql_rule import SqlRule
from assay.model_managers.union import BUILT_IN, AnyModelManager
from assay.serving.export import export
from assay.serving.options import ServingOptions
from assay.serving.parity import difference
from assay.serving.runtimes.onnx import OnnxRuntime
from assay.serving.runtimes.torchscript import TorchScriptRuntime, as_arrays
from assay.training.loading import load_data
from assay.tuning.options import TuningOptions
from assay.tuning.runtime.session import embedded_ray
from assay.tuning.sweep import sweep
from tests.model_managers.problems import FEATURES, investment_log, plan_for, served_levels, setup_for, train

CASES = {f"{member.__name__}-{kind}": (member.__name__, kind) for member in BUILT_IN for kind in member.action_kinds}
RULE = "CASE WHEN stage = 1 AND side = 'right' THEN '1_high' ELSE '0_low' END"
METHODS = [method(rule=RULE) if method is SqlRule else method() for method in BANDIT_METHODS.built_in[1:]]
CASES |= {
    f"ContextualBandit-{method.tag}": ({"ContextualBandit": {"trainer_param": {"method": method}}}, "discrete")
    for method in METHODS
}


@pytest.fixture(scope="module")
def setups(tmp_path_factory):
    @functools.cache
    def setup(kind, skilled):
        return setup_for(investment_log(kind, skilled), FEATURES, tmp_path_factory.mktemp(kind), kind)

    return setup


@pytest.fixture(scope="module", params=CASES.values(), ids=CASES)
def trained(request, setups, tmp_path_factory):
    model, kind = request.param
    return train(model, setups(kind, model == "BehaviorCloning"), tmp_path_factory.mktemp("fit"))


def test_it_learns_the_best_policy(trained):
    manager, kind = trained.plan.manager, trained.plan.setup.log.schema.kind
    invests = float(manager.horizon.gamma > 0)
    levels, best = served_levels(trained.policy, kind), [invests, invests, 0, 1]
    if getattr(manager.trainer_param, "method", manager).tag == "LinUCB":  # the side matters at one step alone
        levels, best = levels[2:], best[2:]
    assert levels == pytest.approx(best, abs=0.35), "caution holds an amount back toward the logged mean of 0.5"


def test_it_repeats_under_a_seed(trained, tmp_path):
    def weights(name, seed):
        learner = train(trained.plan.manager, trained.plan.setup, tmp_path / name, updates=3, seed=seed).learner
        return torch.cat([tensor.flatten() for tensor in learner.state_dict().values()])

    first = weights("first", seed=1)
    assert torch.equal(first, weights("again", seed=1))
    assert torch.equal(first, weights("other", seed=2)) == (not list(trained.learner.parameters()))


def test_its_config_comes_back_from_json(trained):
    manager = trained.plan.manager
    assert parse(AnyModelManager, json.loads(json.dumps(dump(manager)))) == manager


def test_its_files_equal_the_trained_modules_on_raw_rows(trained, tmp_path):
    log = trained.plan.setup.log
    paths = export(trained.modules, tmp_path, ServingOptions(formats=("onnx",)), log.train.load(50).states)

    names = [name for name, path in paths.items() if path.suffix == ".torchscript"]
    assert names == trained.plan.manager.serving_module_names()
    unseen = log.test.load().states
    for name, module in trained.modules.items():
        inputs, expected = module.contract.inputs(unseen), as_arrays(module(*module.arguments(unseen)))
        portable = paths[name].with_suffix(".onnx")
        assert difference(TorchScriptRuntime(paths[name].read_bytes())(inputs), expected) is None
        runtime = OnnxRuntime(portable.read_bytes())
        assert not any(map(len, runtime(module.contract.inputs(unseen.take(slice(0)))).values()))
        for output, values in runtime(inputs).items():
            np.testing.assert_allclose(values, expected[output], atol=1e-5, rtol=0)
        assert not onnx.load(portable).functions, "an operator lacks a translation, and torch's exporter takes seconds"


def test_measuring_a_batch_changes_nothing(trained):
    learner, batch = trained.learner, next(load_data(trained.plan).one_pass(64))
    before = {name: tensor.clone() for name, tensor in learner.state_dict().items()}
    assert all(figure.isfinite() for figure in learner.measure(batch).values())
    assert all(torch.equal(tensor, before[name]) for name, tensor in learner.state_dict().items())


def sweep_group(case):
    """What is solved in one go can't share the others' `updates_per_epoch`."""
    return CASES[case][1], case.endswith(("LinUCB", "Auto", "BoostedTrees", "PolicyTree", "SqlRule"))


@pytest.fixture(scope="module")
def swept(setups, tmp_path_factory, quick_workers):
    """One sweep for each group, over its managers and their default spaces, since workers start slowly."""

    @functools.cache
    def trials(group):
        # A sweep has one meaning of value, and ContextualBandit's is gamma 0.
        myopic = {"trainer_param": {"rl": {"gamma": 0.0}}}
        cases = {name: model for name, (model, _) in CASES.items() if sweep_group(name) == group}
        is_myopic = {name: name.startswith(("ContextualBandit", "SlateRanker")) for name in cases}
        models = [model if is_myopic[name] else {model: myopic} for name, model in cases.items()]
        plan = plan_for(models[0], setups(group[0], False), updates=5)
        space = {"search_space": {"model": {"grid": models}}, "use_defaults": True, "points_to_evaluate": []}
        options = parse(TuningOptions, space | {"num_samples": len(models), "scheduler": "fifo", "show_trials": False})
        log = plan.setup.log
        selector = Selector(log.eval.load(), plan.setup.problem(), 0.0, 0, trained_on=log.train.load())
        result = sweep(plan, options, tmp_path_factory.mktemp("sweep"), lambda: selector).tuning_result
        return dict(zip(cases, result.trials, strict=True))

    with embedded_ray(cpus=1):
        yield trials


@pytest.mark.parametrize("case", CASES)
def test_it_works_in_a_sweep_of_its_default_space(swept, case):
    trial = swept(sweep_group(case))[case]
    assert case.partition("-")[0] in str(trial.params["model"])
    assert (trial.status, trial.error) == ("finished", None)
    assert math.isfinite(trial.metric)
    assert any(path.startswith("trainer_param.") for path in trial.params) or case.endswith("SqlRule")
