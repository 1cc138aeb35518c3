"""A shop's side of the loop: it asks the server for each shopper's offer, and reports each order some hours later."""

import heapq
import itertools
import json
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import uvicorn

from assay import Decider
from assay.server.app import create_app
from assay.simulators import Offers

HOUR = timedelta(hours=1)
MEAN_DELAY_HOURS = 10
"""So about one order in 120 comes after the config's window of 48 hours."""
REPEATED = 0.05
"""The share of orders that are reported twice."""


@dataclass
class Shop:
    now: datetime
    rng: np.random.Generator
    connection: HTTPConnection = field(init=False)
    visits: Iterator[int] = field(default_factory=itertools.count)
    reports: list[tuple[datetime, str, float]] = field(default_factory=list)
    """A heap of the orders still to be reported: when, for which decision, and the profit."""

    @contextmanager
    def served_by(self, config: Path) -> Iterator[None]:
        """The application that `assay serve` runs, here on the shop's calendar, so that weeks pass in seconds."""
        app = create_app(Decider(config, clock=lambda: self.now))
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_keep_alive=3600))
        with socket.create_server(("127.0.0.1", 0)) as listener:
            thread = threading.Thread(target=server.run, args=[[listener]])
            thread.start()
            try:
                with closing(HTTPConnection(*listener.getsockname())) as self.connection:
                    yield
            finally:
                server.should_exit = True
                thread.join()

    def trade_for_an_hour(self, world: Offers, count: int) -> None:
        start, shoppers, answers = self.now, world.start(count, self.rng), []
        for place, share in enumerate(np.sort(self.rng.random(count))):
            self._pass_time(start + share * HOUR)
            features = {name: None if pd.isna(values[place]) else values[place] for name, values in shoppers.items()}
            answers.append(self.call("/decide", {"decision_id": f"visit-{next(self.visits)}", "features": features}))
        self._pass_time(start + HOUR)

        offers = np.array([world.schema.actions.index(answer["action"]) for answer in answers])
        for answer, profit in zip(answers, world.advance(shoppers, offers, self.rng).reward, strict=True):
            copies = 0 if not profit else 2 if self.rng.random() < REPEATED else 1  # no order, no event
            for delay in self.rng.exponential(MEAN_DELAY_HOURS, copies).cumsum():
                heapq.heappush(self.reports, (self.now + delay * HOUR, answer["decision_id"], profit))

    def _pass_time(self, until: datetime) -> None:
        while self.reports and self.reports[0][0] <= until:
            self.now, decision, profit = heapq.heappop(self.reports)
            self.call("/outcome", {"decision_id": decision, "outcome_id": "order", "values": {"reward": profit}})
        self.now = until

    def wait_for(self, version: int | None) -> None:
        while self.call("/health")["policy_version"] != version:
            time.sleep(0.05)

    def call(self, path: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        self.connection.request("POST" if body else "GET", path, body and json.dumps(body).encode())
        response = self.connection.getresponse()
        answer = json.load(response)
        if response.status != 200 or answer.get("problems"):
            raise RuntimeError(f"{path} answered {response.status}: {answer}")
        return answer
