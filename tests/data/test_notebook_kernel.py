import subprocess
import sys

# DuckDB looks once, on import, for a `__main__` without a file and for these marks of a kernel.
KERNEL = """
import sys, types
shell = types.SimpleNamespace(config={"IPKernelApp": {}})
sys.modules["IPython"] = types.SimpleNamespace(get_ipython=lambda: shell, display=None)
sys.modules["ipywidgets"] = None

from assay.core.config.resources import ResourceOptions
from assay.data.engines.duckdb_session import connect

with connect(ResourceOptions(), None) as session:
    print(session.fetch_one("SELECT current_setting('enable_progress_bar') AS bar")["bar"])
"""


def test_duckdb_starts_in_a_notebook_without_ipywidgets():
    finished = subprocess.run([sys.executable, "-c", KERNEL], capture_output=True, text=True)

    assert finished.stdout == "False\n", finished.stderr
