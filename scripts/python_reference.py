"""Writes docs/python.md from the docstrings of the public names: `python -m scripts.python_reference`."""

import ast
import copy
import functools
import importlib
import inspect
import re
import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from assay.core.records import Record
from scripts.config_reference import PAGE as CONFIG_PAGE

PAGE = CONFIG_PAGE.with_name("python.md")
INTRODUCTION = """\
# Python reference

<!-- Generated from the docstrings by `python -m scripts.python_reference`. -->

Import a name from the package that it stands under. [Results](#results) are only read, and need no import.
Shapes are in brackets: `[N, A]` is N rows by A actions.
"""
PACKAGES = ("", ".simulators", ".model_managers", ".nets", ".evaluation", ".validators", ".publishers", ".tuning")
RESULTS = ("assay.core.results", "assay.commands")
ALSO_SHOWN = {
    "assay": ["assay.serving.load:LoadedPolicy", "assay.server.messages:Decision", "assay.reporting.notebook:Display"],
    "assay.simulators": ["assay.simulators.base:Simulator"],
}
"""Classes that users meet and never import."""
ONLY = {
    "Decider": "__init__ decide outcome health close",
    "FeatureSpec": "feature_type is_text missing mean stddev possible_values categories embedded",
    "Judgement": "split is_opaque",
    "Learner": "losses optimize target_of record progress finish learn",
    "LoadedPolicy": "path version __call__",
    "LogSchema": "kind actions numeric categorical has_propensities sequential action_low action_high",
    "ModelManager": "action_kinds build_learner build_serving_modules serving_module_names get_data_module horizon "
    "default_epochs default_updates_per_epoch misfit idle_keys",
    "NormalizationData": "features shape",
    "Pages": "reader items candidates places effect item_table log true_value config",
    "PreparedLog": "schema train eval test",
    "ServingModule": "",
    "SetupData": "log normalization_data_map",
    "Simulator": "gamma policy logger log true_value config",
}
"""The public members of classes that have others too. Elsewhere they are all fields, and methods with a docstring."""


def reference() -> str:
    packages = {f"assay{suffix}": _exported(f"assay{suffix}") for suffix in PACKAGES}
    shown = {name: found for exported in packages.values() for name, found in exported.items()}
    results = _results_met(shown)
    in_config = set(re.findall(r"^## (\w+)", CONFIG_PAGE.read_text(encoding="utf-8"), re.MULTILINE))
    links = {name: f"{'config.md' * (name in in_config)}#{name.lower()}" for name in shown | results}
    sections = [(name, _package(name, exported, links)) for name, exported in packages.items()]
    sections.insert(1, ("Results", [_entry(name, found, links) for name, found in results.items()]))
    contents = " · ".join(f"[{title}](#{title.lower().replace('.', '')})" for title, _ in sections)
    paragraphs = [text for title, entries in sections for text in (f"## {title}", *entries)]
    return "\n\n".join([INTRODUCTION.strip(), contents, *paragraphs]) + "\n"


def _exported(package: str) -> dict[str, Any]:
    """Functions first, then base classes, then the rest."""
    module = importlib.import_module(package)
    found = {name: getattr(module, name) for name in dir(module) if name[0] != "_"}
    for place in ALSO_SHOWN.get(package, ()):
        path, name = place.split(":")
        found[name] = getattr(importlib.import_module(path), name)
    named = (pair for pair in found.items() if inspect.isclass(pair[1]) or inspect.isfunction(pair[1]))
    return dict(sorted(named, key=lambda pair: (inspect.isclass(pair[1]), not inspect.isabstract(pair[1]), pair[0])))


def _results_met(shown: dict[str, Any]) -> dict[str, type]:
    """The records that the shown names give or hold, however deep."""
    met = [each for each in shown.values() if inspect.isfunction(each) or _is_result(each)]
    for each in met:  # grows
        node = _node(each)
        kinds = [node.returns] if inspect.isfunction(each) else [field.annotation for field, _ in _public_fields(node)]
        names = re.findall(r"\w+", " ".join(ast.unparse(kind) for kind in kinds if kind))
        held = [getattr(sys.modules[each.__module__], name, None) for name in dict.fromkeys(names)]
        met += [record for record in held if _is_result(record) and record not in met]
    return {each.__name__: each for each in met if each.__name__ not in shown}


def _is_result(found: Any) -> bool:
    return inspect.isclass(found) and issubclass(found, Record) and found.__module__.startswith(RESULTS)


def _package(package: str, exported: dict[str, Any], links: dict[str, str]) -> list[str]:
    configs = [name for name in exported if links[name].startswith("config.md")]
    parts = [inspect.getdoc(importlib.import_module(package)) or ""]
    if configs:
        listed = ", ".join(f"[{name}]({links[name]})" for name in configs)
        parts.append(f"These take their config keys as arguments: {listed}.")
    return [*parts, *(_entry(name, each, links) for name, each in exported.items() if name not in configs)]


def _entry(name: str, found: Any, links: dict[str, str]) -> str:
    node, heading = _node(found), f"### {name}"
    text = ast.get_docstring(node) or ""
    if name.islower():  # a function, or a class that is used as one
        call = node if inspect.isfunction(found) else next(each for each in node.body if _name(each) == "__init__")
        gives = f" gives {_type(call.returns, links)}" * (inspect.isfunction(found) and _is_linked(call.returns, links))
        return "\n\n".join([heading, f"`{_signature(call, name)}`{gives}", text])
    bases = [f"Extends [{base}]({links[base]})." for base in map(ast.unparse, node.bases) if base in links]
    rows = [
        "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"
        for cells in _members(found, node, links)
    ]
    table = "\n".join(["| Member | Type | Meaning |", "|---|---|---|", *rows]) * bool(rows)
    return "\n\n".join(filter(None, [heading, text, *bases, table]))


def _members(found: type, node: ast.ClassDef, links: dict[str, str]) -> Iterator[tuple[str, str, str]]:
    for field, text in _public_fields(node):
        yield f"`{_name(field)}`", _type(field.annotation, links), text
    for method in (each for each in node.body if isinstance(each, ast.FunctionDef)):
        text, decorators = ast.get_docstring(method) or "", " ".join(map(ast.unparse, method.decorator_list))
        is_own = method.name[0] != "_" and not any(hasattr(base, method.name) for base in found.__bases__)
        if method.name in ONLY[node.name].split() if node.name in ONLY else text and is_own:
            name = {"__init__": node.name, "__call__": "self"}.get(method.name, method.name)
            call = name if "property" in decorators else _signature(method, name)
            yield f"`{call}`", _type(method.returns, links), text


def _type(annotation: ast.expr | None, links: dict[str, str]) -> str:
    written = ast.unparse(annotation) if annotation else "None"
    written = written if "Literal" in written else written.replace("'", "")
    written = re.sub(r"^(?:ClassVar|Annotated)\[(.*?)(?:, [A-Z_]+|, \w+\(.*\))?\]$", r"\1", written)
    if linked := next((word for word in re.findall(r"(?<!\.)\b[A-Z]\w+", written) if word in links), None):
        return f"[`{written}`]({links[linked]})"
    return f"`{written}`" * (written != "None")


def _is_linked(annotation: ast.expr | None, links: dict[str, str]) -> bool:
    return _type(annotation, links).startswith("[")


def _public_fields(node: ast.ClassDef) -> Iterator[tuple[ast.AnnAssign, str]]:
    """Each with the docstring below it."""
    for field, below in pairwise([*node.body, ast.Pass()]):
        name = _name(field)
        if isinstance(field, ast.AnnAssign) and name[0] != "_" and name in ONLY.get(node.name, name).split():
            yield field, ast.literal_eval(below.value) if isinstance(below, ast.Expr) else ""


def _name(node: ast.stmt) -> str:
    return ast.unparse(node.target) if isinstance(node, ast.AnnAssign) else getattr(node, "name", "")


def _signature(node: ast.FunctionDef, name: str) -> str:
    """Without the annotations, which an editor shows."""
    arguments = copy.deepcopy(node.args)
    for each in ast.walk(arguments):
        if isinstance(each, ast.arg):
            each.annotation = None
    return f"{name}({re.sub(r'^self(, |$)', '', ast.unparse(arguments))})"


def _node(found: Any) -> Any:
    found = inspect.unwrap(found)
    return next(node for node in _module(found.__module__).body if _name(node) == found.__name__)


@functools.cache
def _module(name: str) -> ast.Module:
    return ast.parse(Path(inspect.getfile(importlib.import_module(name))).read_text(encoding="utf-8"))


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
