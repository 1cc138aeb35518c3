"""`assay serve` as its own process: from an empty folder to a rollback, and under SIGKILL."""

import asyncio
import itertools
import json
import random
import threading
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks import server_kills
from benchmarks.server_load import Connection, request, serving
from tests.server.shops import OUTCOMES, SHARES, eventually, publish, write_config


class Traffic(threading.Thread):
    """Mail pays where x is above 0, and push elsewhere. Any answer but 200 ends it."""

    def __init__(self, port):
        super().__init__(daemon=True)
        self.port, self.versions, self.pause, self.stopped = port, [], 0, False

    def run(self):
        asyncio.run(self.send())

    async def send(self):
        connection, rng = await Connection.open(self.port), random.Random(0)
        for number in itertools.takewhile(lambda _: not self.stopped, itertools.count()):
            x = rng.uniform(-1, 1)
            answer = json.loads(
                await connection.send(request("/decide", {"decision_id": number, "features": {"x": x}}))
            )
            if rng.random() < (0.9 if answer["action"] == ("mail" if x > 0 else "push") else 0.1):
                await connection.send(request("/outcome", {"decision_id": number, "values": {"reward": 1}}))
            self.versions.append(answer["policy_version"])
            await asyncio.sleep(self.pause)
        connection.writer.close()

    def reaches(self, version, count):
        start = len(self.versions)
        eventually(lambda: self.versions[start:].count(version) >= count or not self.is_alive())
        assert self.is_alive()


def test_from_an_empty_folder_a_version_goes_live_under_load_and_is_rolled_back(assay, tmp_path):
    config = write_config(
        tmp_path,
        {"decision_id": "decision_id"},
        {"outcomes": OUTCOMES | {"window": "2s"}},
        serve={"fallback": SHARES, "holdback": 0.2},
        recurring={"schedule": "* * * * *"},
        trainer_options={"updates_per_epoch": 100},
    )

    def tick(minutes):
        """As at a later minute, by when the decisions so far have had their time."""
        return assay("tick", config, "--at", (datetime.now(UTC) + timedelta(minutes=minutes)).isoformat(), "--json")

    with serving(config) as server:
        assert assay("tick", config, "--json").json["outcome"] == "skipped"
        traffic = Traffic(server.port)
        traffic.start()
        traffic.reaches(None, 1500)
        traffic.pause = 0.02
        time.sleep(2)
        assert tick(2).json["version"] == 1
        traffic.pause = 0
        traffic.reaches(1, 1000)
        traffic.pause = 0.02
        assert "torch" not in Path(f"/proc/{server.pid}/maps").read_text()

        second = tick(4).json
        assert second["promise"]["holdback"]["earned"]["lower"] > 0
        assert json.loads(Path(second["run_folder"], "result.json").read_text())["audit"] == []
        newest = second["version"] or publish(config).version
        traffic.reaches(newest, 5)
        assert assay("models", "rollback", config).status == 0
        traffic.reaches(1, 5)
        traffic.stopped = True
        traffic.join()

    assert [version for version, _ in itertools.groupby(filter(None, traffic.versions))] == [1, 2, 1]


def test_what_was_acknowledged_survives_kills_exactly_once(tmp_path):
    clients, faults = server_kills.study(tmp_path, kills=2, between=100)

    assert len(clients.rewarded) >= 200
    assert clients.retries
    assert not faults
