"""Posting a period's outcome to the user's address. The address is often a secret, so no message repeats it."""

import os
import re

import requests

from assay.core.config.base import dump
from assay.core.console import warn
from assay.core.errors import ConfigError
from assay.core.records import to_json
from assay.core.redaction import HIDDEN, remember_secret
from assay.features.personal import is_contact
from assay.workflow.config import RunConfig
from assay.workflow.recurring.webhook_forms import Document, WebhookFormat, in_form

TIMEOUT_SECONDS = 10


def resolve_address(webhook: str | None) -> str | None:
    if webhook is None:
        return None
    address = os.path.expandvars(webhook).strip()
    unset = re.search(r"\$\{?([A-Z_][A-Z0-9_]*)", address)
    if unset:
        raise ConfigError(f"recurring.webhook names the environment variable {unset[1]}, which is not set. Set it.")
    if not re.match(r"https?://[^/\s]", address):
        raise ConfigError("recurring.webhook should be an address that starts with http:// or https://.")
    remember_secret(address)
    return address


def without_cells(error: str, config: RunConfig) -> str:
    """A channel has more readers than the log. So of an error that may quote rows, it gets only the columns' names."""
    roles = dump(config.input_table_spec.columns)
    columns = {*roles, *(name for named in roles.values() for name in (named if isinstance(named, list) else [named]))}
    named = ", ".join(f"'{name}'" for name in sorted(filter(None, columns)) if f"'{name}'" in error)
    return f"An error{f' that concerns {named}' if named else ''} stopped the run. `assay history` has its message."


def without_contacts(text: str) -> str:
    return re.sub(r"\S+", lambda word: HIDDEN if is_contact(word[0]) else word[0], text)


def post(address: str, document: Document, form: WebhookFormat) -> bool:
    """Whether it was taken. A redirect is not followed, since it leads to an address that nobody configured."""
    headers = {"Content-Type": "application/json"}
    try:
        body = to_json(in_form(document, form, address)).encode()
        response = requests.post(address, body, headers=headers, timeout=TIMEOUT_SECONDS, allow_redirects=False)
    except (requests.RequestException, ValueError) as error:
        fault = f"could not be reached ({type(error).__name__})"
    else:
        if 200 <= response.status_code < 300:
            return True
        fault = f"answered {response.status_code}"
    warn(f"The webhook {fault}. The next tick of this period posts again.")
    return False
