import subprocess
import sys

import pytest

from assay.core.release import VERSION

HEAVY_IMPORTS = """
import sys
import assay
from assay.cli.main import main
main(["--help"])
print(sorted({"torch", "lightning", "ray", "pyspark", "duckdb", "numpy"} & sys.modules.keys()), file=sys.stderr)
"""


def test_the_package_and_its_help_import_nothing_heavy():
    finished = subprocess.run([sys.executable, "-c", HEAVY_IMPORTS], capture_output=True, text=True, check=True)

    assert finished.stderr.strip() == "[]"
    assert "3 a validator said no" in " ".join(finished.stdout.split())


def test_the_schema_describes_the_config_and_allows_no_unknown_key(assay):
    schema = assay("schema").json

    assert schema["required"] == ["input_table_spec", "model"]
    assert schema["additionalProperties"] is False
    assert "DiscreteDQN" in schema["$defs"]


@pytest.mark.parametrize(
    ("text", "phrases"),
    [
        (None, ["There is no config file", "assay init"]),
        ("model: [", ["is not valid YAML", "line 1"]),
        ("validator: [NoValidation, ServingCheck]", ["validator: NoValidation", "beside others"]),
        ("modle: DiscreteDQN\nnum_epochs: 0", ["Did you mean 'model'?", "num_epochs", "input_table_spec"]),
    ],
)
def test_a_bad_config_exits_2_with_every_mistake_and_nothing_on_stdout(text, phrases, tmp_path, assay):
    if text:
        (tmp_path / "job.yaml").write_text(text)

    finished = assay("run", tmp_path / "job.yaml", "--json", "--out", tmp_path / "run")

    assert (finished.status, finished.out) == (2, "")
    assert [phrase for phrase in phrases if phrase not in finished.err] == []
    assert not (tmp_path / "run").exists()


def test_a_table_given_as_the_config_is_called_a_table(tmp_path, assay):
    (tmp_path / "log.csv").write_text("a,b\n1,2\n")
    finished = assay("run", tmp_path / "log.csv")
    assert finished.status == 2
    assert "is a table" in finished.err


def test_the_version_is_the_releases(assay):
    assert assay("--version").out == f"assay {VERSION}\n"


@pytest.mark.parametrize(
    ("command", "name", "text"),
    [
        ("convert", "reagent.yaml", "{input_table_spec: {table_name: t}, model: DiscreteDQN}"),
        ("init", "log.csv", "x,action,reward\n" + "".join(f"{n % 7},{'ab'[n % 2]},{n % 3}\n" for n in range(60))),
    ],
    ids=["convert", "init"],
)
def test_out_is_replaced_only_with_overwrite(assay, tmp_path, command, name, text):
    source, out = tmp_path / name, tmp_path / "job.yaml"
    source.write_text(text)
    out.write_text("mine")
    assert (assay(command, source, "--out", out).status, out.read_text()) == (2, "mine")
    assert assay(command, source, "--out", out, "--overwrite").status == 0
    assert "input_table_spec:" in out.read_text()
