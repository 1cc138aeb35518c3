import pytest

from assay.simulators.catalogue import Catalogue
from assay.simulators.heating import Heating
from tests.logs import spec_for, two_step_log
from tests.model_managers import problems
from tests.training.plans import setup_for, simulated_setup


@pytest.fixture(scope="session")
def discrete(tmp_path_factory):
    return setup_for(spec_for(two_step_log(300), ["stage", "waited"]), tmp_path_factory.mktemp("discrete"))


@pytest.fixture(scope="session")
def continuous(tmp_path_factory):
    return simulated_setup(Heating(), 20, tmp_path_factory.mktemp("continuous"))


@pytest.fixture(scope="session")
def parametric(tmp_path_factory):
    return simulated_setup(Catalogue(), 100, tmp_path_factory.mktemp("parametric"))


@pytest.fixture(scope="session")
def slates(tmp_path_factory):
    log = problems.investment_log("slates", episodes=150)
    return problems.setup_for(log, problems.FEATURES, tmp_path_factory.mktemp("slates"), "slates")
