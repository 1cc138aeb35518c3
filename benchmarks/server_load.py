"""What the server's benchmarks share: a shop with a live version, server processes, and a cheap HTTP client."""

import asyncio
import contextlib
import io
import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from assay.cli.main import main as assay
from assay.simulators import Offers

SHOP = Offers(extra_features=12)


def write_shop(folder: Path) -> Path:
    """The config of a cold start."""
    outcomes = {"table_name": "outcomes", "id": "outcome_id", "window": "1h", "values": {"reward": "sum"}}
    config = SHOP.config("decisions") | {
        "publisher": {"FileSystemPublisher": {"path": "registry", "name": "offers"}},
        "serve": {"fallback": dict.fromkeys(SHOP.schema.actions, 0.25), "holdback": 0.05},
    }
    config["input_table_spec"]["outcomes"] = outcomes
    config["input_table_spec"]["columns"]["decision_id"] = "decision_id"
    (folder / "shop.json").write_text(json.dumps(config))
    return folder / "shop.json"


def publish(config: Path) -> None:
    """A network of the default size, trained for a moment."""
    pq.write_table(SHOP.log(2000), table := config.with_name("history.parquet"))
    settings = [f"input_table_spec={json.dumps(SHOP.config(table)['input_table_spec'])}", "validator=NoValidation"]
    flags = [f"--set={each}" for each in (*settings, "num_epochs=1")]
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as errors:
        status = assay(["run", str(config), "--out", str(config.with_name("run")), *flags])
    assert status == 0, errors.getvalue()


def shoppers(count: int) -> list[dict[str, Any]]:
    return SHOP.log(count).select([*SHOP.schema.categorical, *SHOP.schema.numeric]).to_pylist()


@dataclass(frozen=True)
class ServerProcess:
    pid: int
    port: int

    def kill(self) -> None:
        """With its workers."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)


@contextlib.contextmanager
def running(arguments: Sequence[object]) -> Iterator[ServerProcess]:
    """A Python program that listens on loopback, and says where as `assay serve` does."""
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        said = ""
        while not (found := re.search(r"Listening on http://127.0.0.1:(\d+)", said)):
            line = process.stderr.readline()
            assert line, said
            said += line
        server = ServerProcess(process.pid, int(found[1]))
        try:
            yield server
        finally:
            server.kill()


def serving(config: Path, workers: int = 1) -> contextlib.AbstractContextManager[ServerProcess]:
    return running(["-m", "assay", "serve", config, "--port", 0, "--workers", workers])


def request(path: str, body: object) -> bytes:
    content = json.dumps(body).encode()
    head = (
        f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(content)}"
    )
    return f"{head}\r\n\r\n".encode() + content


@dataclass(frozen=True)
class Connection:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    @classmethod
    async def open(cls, port: int) -> "Connection":
        return cls(*await asyncio.open_connection("127.0.0.1", port))

    async def send(self, message: bytes) -> bytes:
        """The answer's body. Any status but 200 is an error."""
        self.writer.write(message)
        head = await self.reader.readuntil(b"\r\n\r\n")
        body = await self.reader.readexactly(int(head.partition(b"content-length: ")[2].partition(b"\r")[0]))
        assert head.startswith(b"HTTP/1.1 200"), (head, body)
        return body
