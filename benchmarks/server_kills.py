"""SIGKILL under load, again and again, with two workers: python -m benchmarks.server_kills

Clients send again whatever got no answer. Each decision earns one outcome of 1, so after the join each must have 1.
"""

import argparse
import asyncio
import itertools
import json
import random
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import psutil

from assay.workflow.config import load_run_config
from assay.workflow.stages.prepare import temporary_log
from benchmarks.server_load import Connection, ServerProcess, request, serving, shoppers, write_shop

CLIENTS = 8


@dataclass
class Clients:
    decided: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The answers, by id."""
    rewarded: set[str] = field(default_factory=set)
    unfinished: list[str] = field(default_factory=list)
    retries: int = 0

    def __post_init__(self) -> None:
        self._ids, self._shoppers = map(str, itertools.count()), shoppers(100)

    async def run(self, server: ServerProcess, until: int, kills_a_worker_first: bool) -> None:
        """It kills the server once that many outcomes have been acknowledged, with the others' requests under way."""
        waiting, self.unfinished = self.unfinished, []
        self.retries += len(waiting)
        one_worker_at = until - 50 if kills_a_worker_first else None

        async def client() -> None:
            connection = await Connection.open(server.port)
            while True:
                self.unfinished.append(name := waiting.pop() if waiting else next(self._ids))
                await self._decide_and_reward(connection, name)
                self.unfinished.remove(name)
                if len(self.rewarded) == one_worker_at:
                    next(each for each in psutil.Process(server.pid).children() if each.net_connections()).kill()
                if len(self.rewarded) >= until:
                    server.kill()

        while len(self.rewarded) < until:
            for error in await asyncio.gather(*(client() for _ in range(CLIENTS)), return_exceptions=True):
                if not isinstance(error, ConnectionError | asyncio.IncompleteReadError):
                    raise error
        self.unfinished += waiting

    async def _decide_and_reward(self, connection: Connection, name: str) -> None:
        if name not in self.decided:
            body = {"decision_id": name, "features": self._shoppers[int(name) % 100]}
            self.decided[name] = json.loads(await connection.send(request("/decide", body)))
        await connection.send(request("/outcome", {"decision_id": name, "outcome_id": name, "values": {"reward": 1}}))
        self.rewarded.add(name)


def faults(config: Path, clients: Clients) -> Counter[str]:
    """Of the rows that a run would learn from, against what was acknowledged."""
    until = (datetime.now(UTC) + timedelta(days=1)).isoformat()
    with temporary_log(load_run_config(config, [f"input_table_spec.outcomes.until='{until}'"])) as log:
        rows, actions = log.whole.load(), log.schema.actions
    ids = list(map(str, rows.columns["decision_id"]))
    copies, places, found = Counter(ids), {name: place for place, name in enumerate(ids)}, Counter[str]()
    for name, answer in clients.decided.items():
        if copies[name] != 1:
            found["decisions doubled" if copies[name] else "decisions lost"] += 1
        elif (actions[rows.action[places[name]]], rows.propensity[places[name]]) != (
            answer["action"],
            answer["probability"],
        ):
            found["decisions unlike their answer"] += 1
        elif (reward := rows.reward[places[name]]) > 1 or (name in clients.rewarded and reward < 1):
            found["outcomes doubled" if reward else "outcomes lost"] += 1
    return found


def study(folder: Path, kills: int, between: int) -> tuple[Clients, Counter[str]]:
    config, clients, rng = write_shop(folder), Clients(), random.Random(0)
    for kill in range(kills):
        with serving(config, workers=2) as server:
            asyncio.run(clients.run(server, len(clients.rewarded) + rng.randint(between, 2 * between), kill % 2 == 1))
    return clients, faults(config, clients)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--between", type=int, default=500, help="the fewest decisions between two kills")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        clients, found = study(Path(folder), options.kills, options.between)
        compacted = len(list(Path(folder).glob("*/assay-*.parquet")))
    print(f"{options.kills} kills: {len(clients.decided):,} decisions and {len(clients.rewarded):,} outcomes answered.")
    print(f"{clients.retries} were sent again, and {compacted} files were compacted. Faults: {dict(found) or 'none'}.")
    raise SystemExit(bool(found))


if __name__ == "__main__":
    main()
