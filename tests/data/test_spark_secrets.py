"""Java starts once in a process, so this takes a process of its own."""

import json
import subprocess
import sys

import pytest

pytestmark = pytest.mark.xdist_group("spark")

SCRIPT = """
import json, psutil
from assay.core.config.resources import ResourceOptions
from assay.data.engines.spark_start import own_session

conf = {
    "spark.hadoop.fs.s3a.secret.key": "s3cr3t-one",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -Ddb.password=s3cr3t-two",
    "spark.driver.memory": "600m",
}
with own_session("local[1]", conf, ResourceOptions()) as spark:
    children = psutil.Process().children()  # Java, whose launcher leaves a zombie below it
    commands = [word for child in children for word in child.cmdline()]
    hadoop, java = spark._jsc.hadoopConfiguration(), spark._jvm.System
    print(json.dumps([commands, hadoop.get("fs.s3a.secret.key"), java.getProperty("db.password")]))
"""


def test_spark_gets_its_secrets_and_javas_command_line_shows_none(tmp_path):
    (tmp_path / "start.py").write_text(SCRIPT)
    finished = subprocess.run([sys.executable, "start.py"], cwd=tmp_path, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr

    commands, *secrets = json.loads(finished.stdout)

    assert secrets == ["s3cr3t-one", "s3cr3t-two"]
    assert "-Xmx600m" in commands
    assert "s3cr3t" not in " ".join([*commands, finished.stderr])
