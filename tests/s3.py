"""A real S3 server on loopback, and a relay in front of it that a test may cut or bend."""

import os
import re
import socket
import threading
import urllib.request
import uuid
from contextlib import closing, suppress

import pytest

from tests.processes import BIN, Processes
from tests.stores import wait_until

SECRETS = {
    "AWS_ACCESS_KEY_ID": "DUMMYKEYID4TESTS",
    "AWS_SECRET_ACCESS_KEY": "dummy-secret-for-tests",
    "AWS_SESSION_TOKEN": "dummy-token-for-tests",
}


def without_aws():
    return {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}


def assert_no_secret(text):
    data = text.encode() if isinstance(text, str) else text
    assert [name for name, secret in SECRETS.items() if secret.encode() in data] == []


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    """The port of moto's server."""
    log = tmp_path_factory.mktemp("s3") / "server.log"
    with closing(Processes()) as processes, log.open("w") as file:
        command = [BIN / "moto_server", "--host", "127.0.0.1", "--port", 0]
        only_s3 = without_aws() | {"MOTO_SERVICE": "s3"}
        processes.start(*command, stdout=file, stderr=file, env=only_s3)
        yield int(wait_until(lambda: re.search(r"http://127.0.0.1:(\d+)", log.read_text()))[1])


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """A new bucket, with this process's environment pointing at its server."""
    for name in os.environ.keys() - without_aws().keys():
        monkeypatch.delenv(name)
    endpoint = f"http://127.0.0.1:{s3_server}"
    given = {"AWS_ENDPOINT_URL": endpoint, "AWS_EC2_METADATA_DISABLED": "true"}
    given |= dict.fromkeys(["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"], os.devnull)
    for name, value in (SECRETS | given).items():
        monkeypatch.setenv(name, value)
    return Bucket(endpoint)


@pytest.fixture
def relay(s3_server, bucket, monkeypatch):
    """From here on the package reaches the server through a relay; `bucket` still goes direct."""
    with closing(Relay(s3_server)) as started:
        monkeypatch.setenv("AWS_ENDPOINT_URL", started.endpoint)
        yield started


class Bucket:
    """A bucket as someone without this package sees it. `url` is a store in it."""

    def __init__(self, endpoint):
        self.name, self._endpoint = f"test-{uuid.uuid4().hex}", endpoint
        self.url = f"s3://{self.name}/runs/a"
        request = urllib.request.Request(f"{endpoint}/{self.name}", method="PUT")
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()
        self.client = self.below(None)

    def below(self, prefix):
        from obstore.store import S3Store

        options = {"endpoint": self._endpoint, "client_options": {"allow_http": True}}
        return S3Store(self.name, prefix=prefix, **options)

    def read(self, key):
        return bytes(self.client.get(key).bytes())

    def contents(self):
        return {meta["path"]: self.read(meta["path"]) for meta in self.client.list().collect()}


class Relay:
    """Passes TCP on to a port of this machine.

    `on_request` and `on_reply` see each piece that passes, with the start of its request. They
    return the bytes to pass on, or None to drop the connection, and may take their time.
    """

    def __init__(self, target):
        self._target, self._sockets, self.port = target, [], 0
        self.on_request = self.on_reply = lambda request, data: data
        self.open()
        self.endpoint = f"http://127.0.0.1:{self.port}"

    def open(self):
        listener = socket.create_server(("127.0.0.1", self.port))
        self.port = listener.getsockname()[1]
        self._sockets.append(listener)
        threading.Thread(target=self._accept, args=[listener], daemon=True).start()

    def close(self):
        """Refuse connections, and break those that are open."""
        while self._sockets:
            _end(self._sockets.pop(0))

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                near = listener.accept()[0]
                far = socket.create_connection(("127.0.0.1", self._target))
                self._sockets += [near, far]
                request = [b""]
                for route in ((near, far, "on_request"), (far, near, "on_reply")):
                    threading.Thread(target=self._pump, args=[*route, request], daemon=True).start()

    def _pump(self, source, sink, hook, request):
        with suppress(OSError):
            while data := source.recv(2**16):
                if hook == "on_request" and re.match(rb"[A-Z]+ /\S* HTTP/", data):
                    request[0] = data
                if (data := getattr(self, hook)(request[0], data)) is None:
                    break
                sink.sendall(data)
        _end(sink)


def _end(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()
