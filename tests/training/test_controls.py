import pytest
import torch

from assay.core.config.base import parse
from assay.core.config.resources import ResourceOptions
from assay.core.errors import ConfigError
from assay.model_managers.union import BUILT_IN
from assay.training.checkpoint import Checkpoint, weights_of
from assay.training.fit import fit, load_best
from assay.training.hardware import Hardware, choose_hardware
from assay.training.loading import BatchStream, load_data, new_learner, ready_learner
from assay.training.options import TrainerOptions
from assay.training.startup import finders
from tests.training.plans import TD3, ScriptedSelector, last_weights, metrics, plan_for, pretend_gpus, with_hook

LINUCB = {"ContextualBandit": {"trainer_param": {"method": "LinUCB"}}}
PLAIN_SGD = {"ContextualBandit": {"trainer_param": {"optimizer": {"SGD": {"lr": 1.0, "lr_schedulers": []}}}}}
every_manager = pytest.mark.parametrize("manager", BUILT_IN, ids=lambda manager: manager.__name__)


def first_move(setup, folder, **settings):
    """How one update of SGD at rate 1 changes the weights: minus the gradient."""
    plan = plan_for(setup, PLAIN_SGD, epochs=1, updates_per_epoch=1, **settings)
    fit(plan, folder, None)
    before = new_learner(plan).state_dict()
    return torch.cat([(after - before[name]).flatten() for name, after in last_weights(folder).items()])


def test_gradients_are_clipped_by_norm_or_by_value(discrete, tmp_path):
    free = first_move(discrete, tmp_path / "free")
    by_norm = first_move(discrete, tmp_path / "norm", gradient_clip_val=0.01)
    by_value = first_move(discrete, tmp_path / "value", gradient_clip_val=0.01, gradient_clip_algorithm="value")
    assert free.abs().max() > 0.01
    torch.testing.assert_close(by_norm, 0.01 * free / free.norm())
    torch.testing.assert_close(by_value, free.clamp(-0.01, 0.01))


def test_four_accumulated_batches_make_the_update_of_one_four_times_the_size(discrete, tmp_path):
    accumulated = first_move(discrete, tmp_path / "four", batch_size=16, accumulate_grad_batches=4)
    torch.testing.assert_close(accumulated, first_move(discrete, tmp_path / "one", batch_size=64))


@pytest.mark.parametrize(
    ("precision", "dtype"), [("32-true", torch.float32), ("64-true", torch.float64), ("bf16-mixed", torch.bfloat16)]
)
def test_precision_sets_the_arithmetic_and_not_the_result(discrete, tmp_path, precision, dtype):
    seen = set()
    plan = plan_for(discrete, precision=precision)
    fit(with_hook(plan, lambda learner, batch, _: seen.add(learner.q(batch.state).dtype)), tmp_path, None)
    assert seen == {dtype}
    assert {parameter.dtype for parameter in load_best(plan, tmp_path).parameters()} == {torch.float32}


@every_manager
@pytest.mark.parametrize("precision", ["64-true", "bf16-mixed"])
def test_every_manager_trains_under_the_controls(request, tmp_path, manager, precision):
    setup = request.getfixturevalue(manager.action_kinds[0])
    controls = {"gradient_clip_val": 1.0, "accumulate_grad_batches": 2, "deterministic": True}
    plan = plan_for(setup, manager.__name__, epochs=1, updates_per_epoch=3, precision=precision, **controls)
    assert fit(plan, tmp_path, None).updates == 3
    before = new_learner(plan).state_dict()
    after = load_best(plan, tmp_path).state_dict()
    assert all(tensor.isfinite().all() for tensor in after.values())
    assert any(not torch.equal(before[name], after[name]) for name in before)


def test_a_learners_optimizers_keep_their_ratio_under_a_found_rate(continuous):
    def rate(lr):
        return {"SGD": {"lr": lr, "lr_schedulers": []}}

    def weights_after(model, found):
        plan = plan_for(continuous, {"IQL": {"trainer_param": model}})
        data = load_data(plan)
        checkpoint = Checkpoint(manager="IQL", weights=weights_of(new_learner(plan)), found_learning_rate=found)
        learner = ready_learner(plan, data, checkpoint)
        learner.learn(BatchStream(plan, data, checkpoint).take(2))
        return learner.state_dict()

    keys = ("q_network_optimizer", "actor_network_optimizer", "value_network_optimizer")
    low, high = (dict(zip(keys, map(rate, rates), strict=True)) for rates in [(0.01, 0.02, 0.03), (0.1, 0.2, 0.3)])
    torch.testing.assert_close(weights_after(low, found=0.1), weights_after(high, found=None))


def test_the_rate_finder_rescues_a_rate_that_is_far_too_low(discrete, tmp_path):
    model = {"ContextualBandit": {"trainer_param": {"optimizer": {"Adam": {"lr": 1e-7, "lr_schedulers": []}}}}}
    fit(plan_for(discrete, model, epochs=1, updates_per_epoch=50), tmp_path / "given", None)
    report = fit(plan_for(discrete, model, epochs=1, updates_per_epoch=50, find_learning_rate=True), tmp_path, None)
    [given], [found] = metrics(tmp_path / "given"), metrics(tmp_path)
    assert found["learning_rate"] == pytest.approx(report.found_learning_rate)
    assert found["eval/loss"] < given["eval/loss"] / 4
    assert report.updates == 50


@pytest.mark.parametrize(("most_gain_at", "found"), [(64, 64), (10_000, 256)])
def test_the_batch_size_doubles_while_that_pays_and_the_log_has_the_rows(
    discrete, tmp_path, monkeypatch, most_gain_at, found
):
    clock, sizes = [0.0], []

    def take_time(learner, batch, losses):
        sizes.append(len(batch.reward))
        clock[0] += max(len(batch.reward), most_gain_at)

    monkeypatch.setattr(finders, "perf_counter", lambda: clock[0])
    report = fit(with_hook(plan_for(discrete, find_batch_size=True), take_time), tmp_path, None)
    assert report.found_batch_size == sizes[-1] == found


@pytest.mark.parametrize(("rule", "epochs"), [({"patience": 2}, 6), ({"patience": 2, "min_delta": 0.5}, 4)])
def test_early_stopping_waits_for_its_patience_and_a_resume_stays_stopped(discrete, tmp_path, rule, epochs):
    plan = plan_for(discrete, epochs=9, updates_per_epoch=2, early_stopping=rule)
    report = fit(plan, tmp_path, ScriptedSelector(1, 2, 1, 2.1, 0, 0, 9, 9, 9))
    assert (report.epochs, report.best_epoch) == (epochs, 4)
    assert fit(plan, tmp_path, ScriptedSelector()) == report


def test_without_a_selector_early_stopping_watches_the_eval_loss(discrete, tmp_path):
    report = fit(plan_for(discrete, epochs=9, early_stopping={"patience": 1, "min_delta": 100}), tmp_path, None)
    assert (report.epochs, report.best_epoch) == (2, 2)


def test_deterministic_mode_is_on_during_the_updates(discrete, tmp_path):
    seen = set()
    plan = plan_for(discrete, deterministic=True)
    fit(with_hook(plan, lambda *_: seen.add(torch.are_deterministic_algorithms_enabled())), tmp_path, None)
    assert seen == {True}


@pytest.mark.parametrize(
    ("profiler", "word"), [("simple", "training_step"), ("advanced", "losses"), ("pytorch", "aten::addmm")]
)
def test_a_profiler_writes_its_report_into_the_folder(discrete, tmp_path, capfd, profiler, word):
    fit(plan_for(discrete, updates_per_epoch=2, profiler=profiler), tmp_path, None)
    assert word in (tmp_path / "training/fit-profile.txt").read_text()
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(
    "control",
    [
        {"updates_per_epoch": 5},
        {"gradient_clip_val": 1.0},
        {"accumulate_grad_batches": 2},
        {"find_learning_rate": True},
        {"find_batch_size": True},
        {"precision": "bf16-mixed"},
        {"devices": 2},
    ],
)
def test_a_learner_without_gradients_refuses_the_controls_of_gradients(discrete, tmp_path, control):
    with pytest.raises(ConfigError, match=f"ContextualBandit.*trainer_options.{next(iter(control))}"):
        fit(plan_for(discrete, LINUCB, **{"updates_per_epoch": None} | control), tmp_path, None)


def test_the_rate_finder_is_refused_where_a_lower_loss_is_not_better(continuous, tmp_path):
    with pytest.raises(ConfigError, match=r"find_learning_rate.*TD3"):
        fit(plan_for(continuous, TD3, find_learning_rate=True), tmp_path, None)


def hardware(monkeypatch, gpus, use_gpu=None, resources=None, **options):
    pretend_gpus(monkeypatch, gpus)
    return choose_hardware(use_gpu, parse(ResourceOptions, resources), parse(TrainerOptions, options))


@pytest.mark.parametrize(
    ("gpus", "settings", "expected"),
    [
        (0, {}, Hardware(False, 1, 1)),
        (4, {}, Hardware(True, 1, 1)),
        (4, {"use_gpu": False}, Hardware(False, 1, 1)),
        (4, {"resources": {"gpu": 0}, "devices": 8}, Hardware(False, 8, 1)),
        (4, {"accelerator": "cpu", "num_nodes": 2, "strategy": "ddp"}, Hardware(False, 1, 2)),
        (4, {"resources": {"gpu": 3}, "precision": "16-mixed"}, Hardware(True, 3, 1)),
    ],
)
def test_hardware_follows_the_settings_and_the_machine(monkeypatch, gpus, settings, expected):
    assert hardware(monkeypatch, gpus, **settings) == expected


@pytest.mark.parametrize(
    ("gpus", "settings", "message"),
    [
        (1, {"use_gpu": True, "resources": {"gpu": 0}}, "use_gpu asks for a GPU, and resource_options.gpu"),
        (1, {"use_gpu": False, "accelerator": "gpu"}, "accelerator asks for a GPU, and use_gpu"),
        (4, {"resources": {"gpu": 2}, "devices": 3}, "gpu is 2, and trainer_options.devices is 3"),
        (0, {"use_gpu": True}, "use_gpu asks for 1 GPU.* finds 0"),
        (1, {"devices": 2}, "devices asks for 2 GPU.* finds 1"),
        (0, {"devices": 2, "resources": {"cpu": 1}}, "resource_options.cpu is 1"),
        (0, {"strategy": "ddp"}, "needs several processes"),
        (0, {"precision": "16-mixed"}, "use bf16-mixed"),
        (0, {"precision": "fp16"}, "precision.*'bf16-mixed'"),
        (0, {"gradient_clip_algorithm": "value"}, "without gradient_clip_val"),
        (0, {"deterministic": True, "find_batch_size": True}, "can't be deterministic"),
    ],
)
def test_contradictions_are_refused_by_key(monkeypatch, gpus, settings, message):
    with pytest.raises(ConfigError, match=message):
        hardware(monkeypatch, gpus, **settings)
