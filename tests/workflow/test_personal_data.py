"""What a run publishes holds nothing that stands for a person."""

import re
import zipfile

import numpy as np
import pyarrow as pa

from tests.logs import bandit_log


def test_no_address_name_or_phone_number_is_published(assay, project, tmp_path):
    log = bandit_log(4000)
    person = np.argsort(np.argsort(log["x"].to_numpy())) // 10  # the policy would gain from telling them apart
    letters = ["".join(chr(97 + int(digit)) for digit in str(number)) for number in person]
    columns = {
        "c1": [f"reader{number}@example.com" for number in person],
        "c2": [f"Given{end} Family{end}" for end in letters],
        "phone": 4_915_100_000_001 + 7_654_320 * person,
    }
    for name, values in columns.items():
        log = log.append_column(name, pa.array(values))
    config = project(
        log,
        {"columns": {"state_features": ["*"]}},
        validator="NoValidation",
        publisher="FileSystemPublisher",
    )
    finished = assay("run", config, "--out", tmp_path / "run")
    assert finished.status == 0, finished.err

    files = [path for path in (tmp_path / "registry").rglob("*") if path.is_file()]
    assert {"report.html", "setup.json", "best.pt"} <= {path.name for path in files}
    assert not {"parity.pt", "test.parquet"} & {path.name for path in files}
    personal = re.compile("|".join(["example.com", "Family", *map(str, set(columns["phone"]))]).encode())
    for path in [*files, tmp_path / "run/explanation.json"]:
        content = path.read_bytes()
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                content = b"".join(map(archive.read, archive.namelist()))
        assert not personal.search(content), path
    assert (tmp_path / "run/predictions/test.parquet").stat().st_mode & 0o077 == 0
