import json
import os
import signal
import socket
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from assay.workflow.recurring import loop, webhook
from assay.workflow.recurring.webhook_forms import in_form
from tests.workflow.recurring.jobs import CONFIG, ROWS_A_DAY, end_of

HOOK = "recurring.webhook=$HOOK"


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(self.server.answer)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.posts, server.answer = [], 204
        monkeypatch.setenv("HOOK", f"http://127.0.0.1:{server.server_port}/secret-token")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_each_outcome_is_posted_once_however_many_ticks_come(job, server):
    for day in (1, 1, 2, 2):
        job.tick(day, HOOK)
    job.log(2, action_probability=np.zeros(ROWS_A_DAY))
    for _ in range(2):
        job.tick(2, HOOK)

    assert [post["outcome"] for post in server.posts] == ["published", "skipped", "failed"]
    published = server.posts[0]
    assert (published["name"], published["version"]) == ("offers", 1)
    assert published["text"].startswith("offers: Period 2025-03-02 00:00 UTC: published")


def test_a_post_names_the_column_at_fault_and_quotes_none_of_its_cells(job, server):
    job.log(2, reward=["Ada Lovelace"] * ROWS_A_DAY)
    (job.folder / "log/1.parquet").unlink()
    assert "Ada Lovelace" in job.tick(2, HOOK)["reason"]
    assert "'reward'" in server.posts[0]["reason"]
    assert "Lovelace" not in json.dumps(server.posts)


def test_no_secret_is_stored_shown_or_posted_while_mlflow_is_down(new_job, server, capsys, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        uri = f"http://ada:correct-horse@127.0.0.1:{closed.getsockname()[1]}"
        publishers = [CONFIG["publisher"], {"MLflowPublisher": {"tracking_uri": uri}}]
        record = new_job.tick(1, f"publisher={json.dumps(publishers)}", f"recurring.webhook={os.environ['HOOK']}")
    assert (record["outcome"], record["version"]) == ("failed", 1)
    assert "MLflowPublisher failed" in server.posts[0]["reason"]
    stored = [path.read_bytes().decode("latin-1") for path in new_job.folder.rglob("*") if path.is_file()]
    for text in (json.dumps([record, server.posts]), capsys.readouterr().err, *stored):
        assert "correct-horse" not in text and "secret-token" not in text


@pytest.mark.parametrize("answer", [500, 307])
def test_a_post_that_is_not_taken_is_made_again_and_fails_nothing(job, server, capsys, answer):
    server.answer = answer
    assert job.tick(2, HOOK)["exit_status"] == 0
    assert len(server.posts) == 1
    warning = capsys.readouterr().err
    assert f"The webhook answered {answer}" in warning
    assert "secret-token" not in warning

    server.answer = 200
    assert job.tick(2, HOOK)["posted"]
    assert len(server.posts) == 2


def test_the_loop_repeats_a_failed_post_of_a_verdict_until_it_is_taken(job, assay, server, monkeypatch):
    times, server.answer = [end_of(1)], 503

    def sleep_until(wake):
        times.append(wake)
        server.answer = 200
        if wake == end_of(2):
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(loop, "sleep_until", sleep_until)
    monkeypatch.setattr(loop, "now", lambda: times[-1])
    monkeypatch.setattr(loop, "tick_in_subprocess", lambda _: job.tick(1, HOOK, "recurring.webhook_format=teams"))
    assay("schedule", job.config, "--set", HOOK)
    assert times == [end_of(1), end_of(1) + timedelta(minutes=15), end_of(2)]
    assert [(post["outcome"], post["type"]) for post in server.posts] == [("published", "message")] * 2


def test_users_text_is_no_markup_in_any_chats_form(server):
    words = "<users/all> <!channel> <a href='x'>R&D</a> [a](b) *c*"
    for form in ("json", "slack", "google_chat", "teams"):
        assert webhook.post(os.environ["HOOK"], {"outcome": "refused", "text": f"offers\n  {words}"}, form)
    plain, slack, chat, teams = server.posts
    escaped = "&lt;users/all&gt; &lt;!channel&gt; &lt;a href='x'&gt;R&amp;D&lt;/a&gt; [a](b) *c*"

    assert plain == {"outcome": "refused", "text": f"offers\n  {words}"}
    assert slack == {"outcome": "refused", "text": f"offers\n  {escaped}", "mrkdwn": False}
    assert chat.keys() == {"fallbackText", "cardsV2"}
    assert chat["cardsV2"][0]["card"]["sections"] == [
        {"widgets": [{"textParagraph": {"text": f"offers<br>{escaped}"}}]}
    ]
    [attachment] = teams["attachments"]
    assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
    assert attachment["content"]["body"][1]["inlines"] == [{"type": "TextRun", "text": words}]


@pytest.mark.parametrize(
    ("host", "form"),
    [
        ("chat.googleapis.com", "google_chat"),
        ("a.b.environment.api.powerplatform.com:443", "teams"),
        ("prod-1.westeurope.logic.azure.com", "teams"),
        ("hooks.slack.com", "slack"),
        ("notchat.googleapis.com.example", "json"),
    ],
)
def test_a_chat_service_is_known_by_its_host(host, form):
    document = {"text": "offers"}
    assert in_form(document, "auto", f"https://{host}/hook") == in_form(document, form, "http://127.0.0.1")


def test_a_long_text_is_cut_to_what_a_card_takes():
    assert len(json.dumps(in_form({"text": "offers\n" + "&" * 10**5}, "google_chat", "http://127.0.0.1"))) < 28_000


@pytest.mark.parametrize("command", ["tick", "schedule"])
@pytest.mark.parametrize(("address", "message"), [("$NO_SUCH_HOOK", "NO_SUCH_HOOK"), ("chat/token", "http://")])
def test_an_address_that_cannot_work_is_refused_before_anything_runs(new_job, assay, command, address, message):
    finished = assay(command, new_job.config, "--set", f"recurring.webhook={address}")
    assert (finished.status, new_job.registry.folder.exists()) == (2, False)
    assert message in finished.err
