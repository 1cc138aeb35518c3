"""Ray workers that are forked from one process which has done the imports.

Every sweep takes new workers, and a new one spends ten seconds importing torch and Lightning. Under the fixture
`quick_workers`, Ray runs this file as its launcher, which hands its arguments to the server and waits for the fork.
"""

import importlib
import json
import os
import runpy
import select
import socket
import socketserver
import sys

SOCKET_VARIABLE = "ASSAY_TEST_FORK_SOCKET"


class Worker(socketserver.StreamRequestHandler):
    def handle(self):
        sys.argv, environment = json.loads(self.rfile.readline())
        os.environ.update(environment)
        runpy.run_path(sys.argv[0], run_name="__main__")


class Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    block_on_close = False


def serve():
    """Until its standard input closes, so that it ends with the tests however they end."""
    importlib.import_module("assay.core.own_process")
    importlib.import_module("assay.tuning.trials.trial")
    with Server(os.environ[SOCKET_VARIABLE], Worker) as server:
        print(flush=True)
        while sys.stdin not in select.select([sys.stdin, server], [], [])[0]:
            server.handle_request()
            server.collect_children()


def launch():
    arguments = [word for word in sys.argv[1:] if not word.startswith(("--language", "--serialized-runtime-env"))]
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(os.environ[SOCKET_VARIABLE])
        connection.sendall(json.dumps([arguments, dict(os.environ)]).encode() + b"\n")
        connection.recv(1)


if __name__ == "__main__":
    launch() if sys.argv[1:] else serve()
