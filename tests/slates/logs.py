"""A simulator's log of slates, prepared."""

from assay.workflow.config import make_run_config
from assay.workflow.stages.prepare import prepare_setup


def config_of(world, table, columns=None, spec=None, **more):
    config = world.config(table)
    config["input_table_spec"]["columns"] |= columns or {}
    config["input_table_spec"] |= spec or {}
    return config | {"resource_options": {"cpu": 1}} | more


def prepared(world, table, folder, **settings):
    folder.mkdir(parents=True, exist_ok=True)
    return prepare_setup(make_run_config(config_of(world, table, **settings)), folder)
