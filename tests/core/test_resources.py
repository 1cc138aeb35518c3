import pytest

from assay.core.config.base import dump, parse
from assay.core.config.resources import ResourceOptions
from assay.core.config.yaml_file import read_config_file, write_config_file
from assay.core.errors import ConfigError


def test_memory_with_a_unit_is_written_as_bytes(tmp_path):
    write_config_file(tmp_path / "config.yaml", dump(parse(ResourceOptions, {"memory": "2g"})))
    assert read_config_file(tmp_path / "config.yaml")["memory"] == 2 * 10**9


@pytest.mark.parametrize("memory", [0, "0g"])
def test_no_memory_is_refused_rather_than_taken_for_the_default(memory):
    with pytest.raises(ConfigError, match="memory: should be above 0"):
        parse(ResourceOptions, {"memory": memory})
