"""An S3 server on loopback. No client here looks for credentials or a region anywhere but in its environment."""

import logging
import os
import socket
import threading
import uuid
from contextlib import contextmanager
from dataclasses import dataclass

import pytest
from pyarrow import fs

KEY_ID, SECRET = "AKIAONLYFORTHETESTS", "wJalr/only+for/the-tests"


class Server:
    def __init__(self):
        from moto.moto_server.werkzeug_app import create_backend_app
        from werkzeug.serving import make_server

        logging.getLogger("werkzeug").setLevel(logging.CRITICAL)
        self._app, self.requests = create_backend_app("s3"), []
        self._goes_at, self._is_away = None, False
        self.http = make_server("127.0.0.1", 0, self._answer, threaded=True)
        self.url = f"http://127.0.0.1:{self.http.port}"

    @contextmanager
    def going_away(self, at=""):
        """From the first request that holds `at`, such as `PUT /bucket/key`, it hangs up on each."""
        self._goes_at = at
        try:
            yield
        finally:
            self._goes_at, self._is_away = None, False

    def _answer(self, environ, start_response):
        request = f"{environ['REQUEST_METHOD']} {environ['PATH_INFO']}"
        self._is_away |= self._goes_at is not None and self._goes_at in request
        if self._is_away:
            environ["werkzeug.socket"].shutdown(socket.SHUT_RDWR)
            raise ConnectionResetError
        self.requests.append(request)
        return self._app(environ, start_response)


@dataclass
class S3:
    """A bucket of one test's own."""

    server: Server
    name: str
    system: fs.FileSystem

    def uri(self, key):
        return f"s3://{self.name}/{key}"

    def put(self, key, source):
        """A file, or all that is below a folder. Returns its address."""
        for file in [source] if source.is_file() else filter(os.path.isfile, source.rglob("*")):
            self.write(f"{key}/{file.relative_to(source)}".removesuffix("/."), file.read_bytes())
        return self.uri(key)

    def write(self, key, content):
        with self.system.open_output_stream(f"{self.name}/{key}", None) as target:
            target.write(content)

    def read(self, key):
        with self.system.open_input_stream(f"{self.name}/{key}", None) as source:
            return source.read()


@pytest.fixture(scope="session")
def s3_server():
    server = Server()
    threading.Thread(target=server.http.serve_forever, daemon=True).start()
    yield server
    server.http.shutdown()


@pytest.fixture
def s3(s3_server, monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("AWS_", "ASSAY_INSTANCE"))]:
        monkeypatch.delenv(name)
    variables = {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": KEY_ID,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_ENDPOINT_URL": s3_server.url,
        "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "no-credentials"),
        "AWS_CONFIG_FILE": str(tmp_path / "no-config"),
        "no_proxy": "127.0.0.1",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    system = fs.S3FileSystem(
        access_key=KEY_ID,
        secret_key=SECRET,
        region="us-east-1",
        endpoint_override=s3_server.url,
        allow_bucket_creation=True,
        allow_delayed_open=True,
    )
    system.create_dir(name := uuid.uuid4().hex)
    s3_server.requests.clear()
    return S3(s3_server, name, system)
