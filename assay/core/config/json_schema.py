"""A config's JSON Schema, with the docstrings under its fields as their descriptions.

pydantic's `use_attribute_docstrings` would parse the source for them whenever a config is read.
"""

import ast
import dataclasses
import inspect
import itertools
import textwrap
from contextlib import suppress
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import DataclassSchema

from assay.core.config.base import adapter


def json_schema(kind: Any) -> JsonSchemaValue:
    return adapter(kind).json_schema(schema_generator=_WithHelpTexts)


class _WithHelpTexts(GenerateJsonSchema):
    def dataclass_schema(self, schema: DataclassSchema) -> JsonSchemaValue:
        described, texts = super().dataclass_schema(schema), _help_texts(schema["cls"])
        for name in texts.keys() & described["properties"].keys():
            described["properties"][name]["description"] = texts[name]
        return described


def _help_texts(kind: type) -> dict[str, str]:
    """By field, with those that are inherited."""
    texts = {}
    for owner in filter(dataclasses.is_dataclass, reversed(kind.__mro__)):
        with suppress(OSError, TypeError):  # a class that was typed at a prompt has no source
            [definition] = ast.parse(textwrap.dedent(inspect.getsource(owner))).body
            for pair in itertools.pairwise(ast.iter_child_nodes(definition)):
                match pair:
                    case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                        texts[name] = inspect.cleandoc(text)
    return texts
