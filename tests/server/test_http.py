"""The routes, on uvicorn."""

import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import requests
import uvicorn
from prometheus_client.parser import text_string_to_metric_families

from assay import Decider
from assay.server.app import create_app
from tests.server.shops import OUTCOMES, SHARES, files_of_at_most, logged, write_config


@contextmanager
def serving(folder, token=None):
    config = write_config(folder, spec={"outcomes": OUTCOMES}, serve={"fallback": SHARES, "max_request_bytes": 2000})
    server = uvicorn.Server(uvicorn.Config(create_app(Decider(config), token), log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()

        def call(path, json=None, **more):
            with requests.Session() as session:
                session.trust_env = False
                method = "POST" if json is not None or "data" in more else "GET"
                return session.request(method, f"http://127.0.0.1:{listener.getsockname()[1]}{path}", json=json, **more)

        try:
            yield call
        finally:
            server.should_exit = True
            thread.join()


def metric(call, name, **labels):
    samples = [each for family in text_string_to_metric_families(call("/metrics").text) for each in family.samples]
    return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())


def test_requests_that_arrive_together_each_get_their_own_answer(tmp_path):
    with serving(tmp_path) as call, ThreadPoolExecutor(8) as pool:
        bodies = [{"decision_id": i, "features": {"x": i} if i % 4 else {}} for i in range(60)]
        answers = list(pool.map(lambda body: call("/decide", body), bodies))
        stored = call("/outcome", {"decision_id": 1, "values": {"reward": 2}})
        assert metric(call, "assay_decisions_total", arm="fallback") == 45
        assert metric(call, "assay_requests_total", route="/decide", status="422") == 15
        assert call("/health").json() == {"ready": True, "policy_version": None, "problems": []}

    assert [each.status_code for each in answers] == [422, 200, 200, 200] * 15
    for row in logged(tmp_path / "log"):
        expected = {"decision_id": row["decision_id"], "action": row["action"], "policy_version": None}
        assert answers[int(row["x"])].json() == expected | {"probability": SHARES[row["action"]]}
    assert [row["event"] for row in logged(tmp_path / "outcomes")] == [stored.json()["outcome_id"]]


def test_a_bad_body_gets_a_4xx_that_names_the_field(tmp_path):
    with serving(tmp_path) as call:
        for path, body, field in [
            ("/decide", b"{", "body"),
            ("/decide", b"[]", "body"),
            ("/decide", b"\xff", "body"),
            ("/decide", b"[" * 1500, "body"),
            ("/decide", b'{"features": {"x": "\\ud800"}}', "body"),
            ("/decide", b'{"features": {"x": 1e999}}', "features.x"),
            ("/decide", b'{"feature": {}}', "feature"),
            ("/decide", b'{"features": {"x": 1}, "allowed": "mail"}', "allowed"),
            ("/outcome", b'{"values": {"reward": 1}}', "decision_id"),
            ("/outcome", b'{"decision_id": "d", "values": {"reward": NaN}}', "values.reward"),
        ]:
            answer = call(path, data=body)
            assert (answer.status_code, answer.json()["field"]) == (422, field)
        assert call("/decide", data=b" " * 2001).status_code == 413
        assert call("/decide", {"features": {"x": 1}}, headers={"Origin": "http://page.test"}).status_code == 403

    assert logged(tmp_path / "log") == logged(tmp_path / "outcomes") == []


def test_a_full_disk_shows_in_the_answers_the_health_and_the_metrics(tmp_path):
    with serving(tmp_path) as call:
        assert call("/decide", {"features": {"x": 1}}).ok
        with files_of_at_most(10):
            answers = [
                call("/decide", {"features": {"x": 1}}),
                call("/outcome", {"decision_id": 1, "values": {"reward": 1}}),
                call("/health"),
            ]
            figures = metric(call, "assay_log_failing"), metric(call, "assay_ready")

    assert all(each.status_code == 503 and "can't be written" in each.text for each in answers)
    assert figures == (2, 0)


def test_with_a_token_only_the_health_is_open(tmp_path):
    with serving(tmp_path, "sesame") as call:
        for header, status in [(None, 401), ("Bearer sesam\xe9", 401), ("sesame", 401), ("Bearer sesame", 200)]:
            assert call("/decide", {"features": {"x": 1}}, headers={"Authorization": header}).status_code == status
        assert [call(path).status_code for path in ("/health", "/metrics", "/docs")] == [200, 401, 401]


def test_the_docs_describe_the_routes_and_load_nothing(tmp_path):
    with serving(tmp_path) as call:
        document, page = call("/docs").json(), call("/docs", headers={"Accept": "text/html"}).text

    assert {"/decide", "/outcome"} <= document["paths"].keys()
    assert set(re.findall(r"schemas/(\w+)", str(document))) <= document["components"]["schemas"].keys()
    assert all(word in page for word in ("candidates", "outcome_id", "2,000 bytes"))
    assert not re.search(r"//|src=|<link|url\(", page)


@pytest.mark.parametrize("host", ["0.0.0.0", "", "shop.test"])
def test_any_address_but_loopback_is_refused_without_a_token(assay, tmp_path, monkeypatch, host):
    monkeypatch.delenv("ASSAY_TOKEN", raising=False)
    finished = assay("serve", tmp_path / "absent.yaml", "--host", host)  # so that nothing could be bound

    assert finished.status == 2
    assert "ASSAY_TOKEN" in finished.err
