"""The docs are the public surface: every name that they show resolves, and nothing else is exported."""

import ast
import dataclasses
import importlib.resources
import inspect
import pkgutil
import re
import subprocess
import sys
from collections import Counter

import pytest

import assay
import assay.validators
from assay.serving.description import Description
from tests.test_docs import PAGES, ROOT

SHOWN = {path: path.read_text() for path in (*PAGES, *sorted((ROOT / "examples").rglob("*.py")))}
PACKAGES = ["assay", *(found.name for found in pkgutil.walk_packages(assay.__path__, "assay.") if found.ispkg)]
OWNERS_BY_HEADING = {
    "Validator": [assay.validators],
    "Role": [assay.Columns],
    "In `policy.json`": [Description],
}


def has(owner, name):
    fields = [field.name for field in dataclasses.fields(owner)] if dataclasses.is_dataclass(owner) else []
    return name in fields or hasattr(owner, name)


def tables(heading):
    """The rows, as lists of cells, of every table whose heading starts so."""
    bodies = re.findall(rf"^\| {re.escape(heading)} \|.*\n\|-.*\n((?:\|.*\n)+)", "".join(SHOWN.values()), re.MULTILINE)
    return [row.split(" | ") for body in bodies for row in body.splitlines()]


@pytest.mark.parametrize("path", SHOWN, ids=lambda path: str(path.relative_to(ROOT)))
def test_imports_and_dotted_names_resolve(path):
    for statement in re.findall(r"^from assay\b[\w.]* import (?:\([^)]*\)|.*)", SHOWN[path], re.MULTILINE):
        exec(statement, {})
    for name in re.findall(r"(?<![\w./-])assay(?:\.\w+)+", SHOWN[path]):
        is_group = re.search(rf'^\| `{name}` \||entry-points\."{name}"', "".join(SHOWN.values()), re.MULTILINE)
        if not (is_group or name == "assay.yaml"):
            pkgutil.resolve_name(name)


@pytest.mark.parametrize("heading", OWNERS_BY_HEADING)
def test_the_names_in_a_table_belong_to_its_class(heading):
    names = [name for row in tables(heading) for name in re.findall(r"(?:^\| |, )`(?:self\.|with |@)?(\w+)", row[0])]
    owners = OWNERS_BY_HEADING[heading]

    assert names
    assert [name for name in names if name != "format_version" and not any(has(each, name) for each in owners)] == []


def test_a_plug_in_writes_methods_that_its_base_class_has():
    rows = tables("Entry-point group")

    assert rows
    for _, base, methods in rows:
        assert all(has(pkgutil.resolve_name(base.strip("`")), name) for name in re.findall(r"`(\w+)`", methods))


@pytest.mark.parametrize("name", PACKAGES)
def test_a_package_exports_only_what_the_docs_show(name):
    package, words = importlib.import_module(name), set(re.findall(r"\w+", "".join(SHOWN.values())))
    exported = [each for each in dir(package) if each[0] != "_" and not inspect.ismodule(getattr(package, each))]

    assert [each for each in exported if each not in words] == []


def test_no_class_name_is_defined_twice():
    modules = (ast.parse(path.read_text()) for path in (ROOT / "assay").rglob("*.py"))
    names = Counter(node.name for module in modules for node in ast.walk(module) if isinstance(node, ast.ClassDef))

    assert [name for name, count in names.items() if count > 1] == []


def test_importing_the_package_loads_neither_torch_nor_ray():
    code = "import sys, assay, assay.tuning; assay.TableSpec; print(*{'torch', 'ray'} & set(sys.modules))"

    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"


def test_the_package_is_marked_as_typed():
    assert (importlib.resources.files("assay") / "py.typed").is_file()
