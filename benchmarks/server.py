"""One worker of `assay serve` on loopback, against an empty route on the same stack: python -m benchmarks.server"""

import argparse
import asyncio
import itertools
import socket
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import psutil
import uvicorn
import uvloop
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from assay.server.workers import UVICORN_OPTIONS
from benchmarks.server_load import Connection, ServerProcess, publish, request, running, serving, shoppers, write_shop

STAGES = 10


def serve_an_empty_route() -> None:
    async def empty(_: Request) -> JSONResponse:
        return JSONResponse({})

    listener = socket.create_server(("127.0.0.1", 0))
    print(f"Listening on http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    app = Starlette(routes=[Route("/decide", empty, methods=["POST"])])
    uvicorn.Server(uvicorn.Config(app, **UVICORN_OPTIONS)).run([listener])


async def saturate(server: ServerProcess, messages: Sequence[bytes], count: int, clients: int) -> tuple[float, float]:
    """Requests a second where each client sends as soon as it is answered, and the server's CPU seconds for one."""
    queue, process = itertools.islice(itertools.cycle(messages), count), psutil.Process(server.pid)

    async def client() -> None:
        connection = await Connection.open(server.port)
        for message in queue:
            await connection.send(message)
        connection.writer.close()

    began, used = time.perf_counter(), sum(process.cpu_times()[:2])
    await asyncio.gather(*(client() for _ in range(clients)))
    return count / (time.perf_counter() - began), (sum(process.cpu_times()[:2]) - used) / count


async def latencies(server: ServerProcess, messages: Sequence[bytes], count: int, rate: float) -> list[float]:
    """Of Poisson arrivals, each from when it was due, so that a stall counts for every request that it holds up."""
    due = time.perf_counter() + 0.2 + np.random.default_rng(0).exponential(1 / rate, count).cumsum()
    queue, taken = zip(due.tolist(), itertools.cycle(messages)), []

    async def client() -> None:
        connection = await Connection.open(server.port)
        for start, message in queue:
            await asyncio.sleep(start - time.perf_counter())
            start = min(start, time.perf_counter())  # the loop's timers may fire early
            await connection.send(message)
            taken.append(time.perf_counter() - start)
        connection.writer.close()

    await asyncio.gather(*(client() for _ in range(64)))
    return taken


async def measure(config: Path, requests: int, clients: int) -> None:
    messages, stage = [request("/decide", {"features": each}) for each in shoppers(1000)], requests // STAGES
    with running(["-m", "benchmarks.server", "--empty"]) as empty, serving(config) as server:
        for each in (empty, server):
            await saturate(each, messages, 1000, clients)
        bare, own, memory = [], [], []
        for _ in range(STAGES):  # by turns, so that both meet the same machine
            bare.append(await saturate(empty, messages, min(stage, 20_000), clients))
            own.append(await saturate(server, messages, stage, clients))
            memory.append(psutil.Process(server.pid).memory_info().rss / 1e6)
        (bare_rate, bare_cpu), (rate, cpu) = np.median(bare, 0), np.median(own, 0)
        taken = await latencies(server, messages, stage, rate / 2)
        alone = (await saturate(server, messages, min(stage, 5000), 1))[1]
    print("| | Requests a second | CPU for each, µs |\n|---|---:|---:|")
    print(f"| An empty route | {bare_rate:,.0f} | {bare_cpu * 1e6:.0f} |")
    print(f"| `/decide` | {rate:,.0f} | {cpu * 1e6:.0f} |")
    print(f"\nThat is {rate / bare_rate:.0%} of the empty route's rate, and by CPU time {bare_cpu / cpu:.0%}.")
    print(f"With one client, a decision takes {alone * 1e6:.0f} µs of CPU.")
    print(
        "At half the rate: median {:.1f} ms, 99th percentile {:.1f} ms.".format(*np.percentile(taken, [50, 99]) * 1e3)
    )
    print(f"Resident MB after each {stage:,} requests:", *(f"{each:.0f}" for each in memory))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=1_000_000)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--empty", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.empty:
        return serve_an_empty_route()
    with tempfile.TemporaryDirectory() as folder:
        publish(config := write_shop(Path(folder)))
        return uvloop.run(measure(config, options.requests, options.clients))


if __name__ == "__main__":
    main()
