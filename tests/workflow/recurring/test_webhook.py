import json
import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from tests.workflow.recurring.jobs import CONFIG, ROWS_A_DAY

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


@pytest.mark.parametrize("command", ["tick", "schedule"])
@pytest.mark.parametrize(("webhook", "message"), [("$NO_SUCH_HOOK", "NO_SUCH_HOOK"), ("chat/token", "http://")])
def test_an_address_that_cannot_work_is_refused_before_anything_runs(new_job, assay, command, webhook, message):
    finished = assay(command, new_job.config, "--set", f"recurring.webhook={webhook}")
    assert (finished.status, new_job.registry.folder.exists()) == (2, False)
    assert message in finished.err
