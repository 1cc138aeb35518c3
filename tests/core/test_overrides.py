import os

import pytest

from assay.core.overrides import environment


def test_the_environment_is_back_after_a_block_that_fails(monkeypatch):
    monkeypatch.setenv("ASSAY_TEST_OLD", "before")
    before = dict(os.environ)
    with pytest.raises(ZeroDivisionError), environment({"ASSAY_TEST_OLD": "within", "ASSAY_TEST_NEW": "within"}):
        assert os.environ["ASSAY_TEST_OLD"] == os.environ["ASSAY_TEST_NEW"] == "within"
        os.environ["ASSAY_TEST_LEFT_BY_A_LIBRARY"] = "1"
        raise ZeroDivisionError
    assert dict(os.environ) == before
