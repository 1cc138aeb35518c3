"""The routes as an OpenAPI document, and as a page that loads nothing."""

from typing import Any

from jinja2 import Template
from pydantic.json_schema import models_json_schema

from assay.core.release import VERSION
from assay.server.messages import Decision, DecisionRequest, Health, Message, OutcomeRequest, Receipt

_PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Assay</title>
<style>body{font-family:sans-serif;max-width:55em;margin:2em auto}td,th{text-align:left;padding:.2em 1em .2em 0}</style>
<h1>Assay {{ info.version }}</h1><p><a href="openapi.json">The OpenAPI document</a></p>
{% macro fields(body) %}{% set name = body.content["application/json"].schema["$ref"].split("/")[-1] %}
<table>{% for field, schema in components.schemas[name].properties.items() %}
<tr><td><code>{{ field }}</code><td>{{ schema.description }}{% endfor %}</table>{% endmacro %}
{% for path, methods in paths.items() %}{% for method, route in methods.items() %}
<h2>{{ method | upper }} {{ path }}</h2><p>{{ route.summary }}</p>
{% if route.requestBody %}<h3>Takes</h3>{{ fields(route.requestBody) }}{% endif %}
{% for status, answer in route.responses.items() %}<p><b>{{ status }}</b> {{ answer.description }}</p>
{% if answer.content %}{{ fields(answer) }}{% endif %}{% endfor %}{% endfor %}{% endfor %}</html>"""


def document(most_bytes: int, needs_token: bool) -> dict[str, Any]:
    messages = (DecisionRequest, Decision, OutcomeRequest, Receipt, Health)
    _, schemas = models_json_schema([(m, "validation") for m in messages], ref_template="#/components/schemas/{model}")
    refusals = {
        "413": {"description": f"The body has more than {most_bytes:,} bytes."},
        "422": {"description": "A bad request: `field` says where, and `error` why."},
        "503": {"description": "Nothing was logged: `error` says why. Send it again."},
    }

    def post(summary: str, takes: type[Message], gives: type[Message]) -> dict[str, Any]:
        responses = {"200": {"description": "It is logged.", **_body(gives)}, **refusals}
        return {"post": {"summary": summary, "requestBody": {"required": True, **_body(takes)}, "responses": responses}}

    states = {"200": {"description": "Ready.", **_body(Health)}, "503": {"description": "Not ready."}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Assay", "version": VERSION},
        "paths": {
            "/decide": post("Draw an action, and log it.", DecisionRequest, Decision),
            "/outcome": post("Log what came of a decision.", OutcomeRequest, Receipt),
            "/health": {"get": {"summary": "What is served.", "responses": states, "security": []}},
            "/metrics": {"get": {"summary": "One worker's figures.", "responses": {"200": {"description": "Text."}}}},
        },
        "components": {"schemas": schemas["$defs"], "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        "security": [{"token": []}] if needs_token else [],
    }


def page(document: dict[str, Any]) -> str:
    return str(Template(_PAGE, autoescape=True).render(document))


def _body(message: type[Message]) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": {"$ref": f"#/components/schemas/{message.__name__}"}}}}
