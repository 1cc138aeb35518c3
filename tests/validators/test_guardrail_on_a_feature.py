"""A validator that comes after the splits were prepared finds its metric among the features."""

import pyarrow as pa

from assay.simulators import Offers
from assay.validators import Guardrail
from tests.audit.logs import over_days
from tests.validators.hearings import Hearing


def test_the_latest_rows_are_checked_on_that_feature_too(tmp_path):
    world = Offers()
    hearing = Hearing(world, world.log(1000).append_column("sent_at", pa.array(over_days(1000, 30))), tmp_path)
    check = hearing.ask(Guardrail(metric="basket", direction="at_most", bound=100), world.logger)
    assert check.passed, check.reason
