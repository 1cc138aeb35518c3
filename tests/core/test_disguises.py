"""Secrets and personal data are known inside other notations too."""

import numpy as np
import pytest

from assay.core.redaction import HIDDEN, redact_setting
from assay.features.identify import identify_features
from assay.features.options import PreprocessingOptions


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("tracking_uri", "mssql+pyodbc:///?odbc_connect=Server%3Dh%3BPwd%3DSECRET%3BUid%3Dassay"),
        ("spark.shop.url", "jdbc:oracle:thin:assay/SECRET@h:1521/orders"),
        ("spark.executorEnv.DB_PW", "SECRET"),
        ("spark.executorEnv.GIT_PAT", "SECRET"),
    ],
)
def test_a_secret_goes_and_the_rest_stays(key, value):
    assert redact_setting(value, key, by_keys=True, remember=False) == value.replace("SECRET", HIDDEN)


def test_a_secret_in_json_goes():
    options = '{"user": "assay", "password": "SECRET"}'
    redacted = redact_setting(options, "spark.shop.options", by_keys=True, remember=False)
    assert ("SECRET" in redacted, '"user": "assay"' in redacted) == (False, True)


@pytest.mark.parametrize("form", ["https://shop.example/?to=reader{}%40mail.example", "10.0.0.{}"])
def test_addresses_in_links_and_short_ip_addresses_are_not_stored(form):
    values = np.array([form.format(row % 90) for row in range(900)], object)
    assert identify_features({}, {"origin": values}, PreprocessingOptions()).features["origin"].categories == []
