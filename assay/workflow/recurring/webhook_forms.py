"""A post's body in the form that a chat service takes. Its `text` may hold users' words, which stay plain text."""

import html
from collections.abc import Callable
from typing import Any, Literal
from urllib.parse import urlsplit

WebhookFormat = Literal["auto", "json", "slack", "google_chat", "teams"]
Document = dict[str, Any]

MOST_CHARACTERS = 3_000
"""Teams and Google Chat drop a message of more than about 28 kB, and escaping takes up to six bytes a character."""
_HOSTS = {
    "hooks.slack.com": "slack",
    "chat.googleapis.com": "google_chat",
    "logic.azure.com": "teams",
    "api.powerplatform.com": "teams",
}


def in_form(document: Document, form: WebhookFormat, address: str) -> Document:
    host = f".{urlsplit(address).hostname}"
    by_host = next((name for domain, name in _HOSTS.items() if host.endswith(f".{domain}")), "json")
    return _FORMS[by_host if form == "auto" else form](document)


def _slack(document: Document) -> Document:
    return {**document, "text": html.escape(document["text"], quote=False), "mrkdwn": False}


def _google_chat(document: Document) -> Document:
    """It refuses any field that it doesn't know. A card's text is HTML, and a message's own has no way to escape."""
    lines = _lines(document)
    paragraph = {"textParagraph": {"text": "<br>".join(html.escape(line, quote=False) for line in lines)}}
    return {
        "fallbackText": lines[0],
        "cardsV2": [{"cardId": "assay", "card": {"sections": [{"widgets": [paragraph]}]}}],
    }


def _teams(document: Document) -> Document:
    """A workflow posts the Adaptive Card, and may read the other fields. Only a TextBlock would be Markdown."""
    runs = ({"type": "TextRun", "text": line} for line in _lines(document))
    body = [{"type": "RichTextBlock", "spacing": "none", "inlines": [run]} for run in runs]
    card = {"type": "AdaptiveCard", "version": "1.2", "body": body}
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return {**document, "type": "message", "attachments": [attachment]}


def _lines(document: Document) -> list[str]:
    text = document["text"]
    if len(text) > MOST_CHARACTERS:
        text = f"{text[:MOST_CHARACTERS]}…\n`assay history` has the rest."
    return [line for line in map(str.strip, text.splitlines()) if line]


_FORMS: dict[str, Callable[[Document], Document]] = {
    "json": dict,
    "slack": _slack,
    "google_chat": _google_chat,
    "teams": _teams,
}
