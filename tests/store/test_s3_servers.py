"""Servers with other habits than Amazon's, and credentials from elsewhere than variables."""
# ruff: noqa: F811

import json
import re
import shutil
import socket
import sys
import time
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta

import pytest

import compstat_dist as cs
from compstat_dist.store import bucket as requests
from compstat_dist.store import profiles
from compstat_dist.store.opening import open_backend
from tests.faults.jobs import assert_undisturbed
from tests.processes import write
from tests.s3 import SECRETS, Relay, bucket, relay, s3_server  # noqa: F401
from tests.store.test_s3 import assert_discreet, reply, run
from tests.stores import wait_until

pytestmark = pytest.mark.filterwarnings("error:Cannot use the store")


def assert_extends(url):
    for count in (100, 200):
        assert_undisturbed(run(url, count), "abc_rejection", count)
    assert_undisturbed(cs.open_run(url), "abc_rejection", 200)


def spoiling(pattern):
    """Requests whose If-Match fits are given one that no object has."""
    return lambda request, data: re.sub(rb"if-match: " + pattern, b"if-match: 0", data)


@pytest.mark.slow
def test_a_server_that_refuses_quoted_versions(bucket, relay):
    relay.on_request = spoiling(b'"')
    assert_extends(bucket.url)


def test_a_server_that_refuses_every_version(bucket, relay):
    relay.on_request = spoiling(b"")
    for _ in ("a new lease", "the one left behind"):
        with pytest.raises(cs.StoreError, match="refuses conditional writes"):
            run(bucket.url)


@pytest.mark.slow
def test_a_server_that_takes_one_write_a_second_to_a_key(bucket, relay):
    written, refused = {}, []

    def throttle(request, data):
        if data.startswith(b"PUT "):
            key, now = data.split()[1], time.monotonic()
            if now - written.get(key, -1) < 1:
                refused.append(now)
                return data.replace(key, b"/too-soon/key", 1)
            written[key] = now
        return data

    relay.on_request = throttle
    relay.on_reply = lambda request, data: (
        reply(429, "TooManyRequests")
        if data.startswith(b"HTTP/1.1 404") and b"PUT" in request[:3]
        else data
    )
    assert_extends(bucket.url)
    assert 0 < len(refused) <= 6  # each driver's first hasty write, and obstore's two retries


def test_an_old_obstore_is_named(bucket, monkeypatch):
    monkeypatch.setattr(requests, "installed_version", lambda name: "0.10.1")
    with pytest.raises(cs.InputError, match=r"obstore 0\.11 or later, not 0\.10\.1"):
        run(bucket.url)


@pytest.fixture
def no_keys(bucket, monkeypatch):
    for name in SECRETS:
        monkeypatch.delenv(name)


def test_an_instance_without_a_role_is_not_an_absent_run(bucket, s3_server, no_keys, monkeypatch):
    token = b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nConnection: close\r\n\r\nt"
    with closing(Relay(s3_server)) as instance:
        instance.on_reply = lambda request, _: token if b"PUT" in request[:3] else reply(404, "")
        monkeypatch.setenv("AWS_METADATA_ENDPOINT", instance.endpoint)
        monkeypatch.delenv("AWS_EC2_METADATA_DISABLED")
        with pytest.raises(cs.StoreError, match="the instance gave no credentials"):
            cs.open_run(bucket.url)


@pytest.fixture
def signatures(relay, no_keys, tmp_path, monkeypatch):
    """The key and the region of each request, under the profile `lab` in files of this test's."""
    seen = []

    def note(request, data):
        seen.extend(re.findall(r"Credential=(\w+)/\d+/([\w-]+)", data.decode("latin-1")))
        return data

    relay.on_request = note
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_PROFILE", "lab")
    monkeypatch.setattr(profiles, "REREAD_SECONDS", 0.05)
    return seen


def test_a_profile_whose_keys_are_replaced(bucket, signatures, tmp_path):
    keys = "[lab]\naws_access_key_id = {}\naws_secret_access_key = dummy\n"
    write(tmp_path / "config", "[profile lab]\nregion = eu-west-2\n")
    write(tmp_path / "credentials", keys.format("FIRST"))
    assert run(bucket.url).status == "complete"
    backend = open_backend(bucket.url)
    assert backend.names() and set(signatures) == {("FIRST", "eu-west-2")}
    write(tmp_path / "credentials", keys.format("SECOND"))
    wait_until(lambda: backend.names() and signatures[-1][0] == "SECOND")


def test_a_profile_whose_program_gives_expiring_keys(bucket, signatures, tmp_path):
    def give(key):
        soon = (datetime.now(UTC) + timedelta(minutes=5)).isoformat()
        found = {"Version": 1, "AccessKeyId": key, "SecretAccessKey": "dummy", "Expiration": soon}
        write(tmp_path / "keys.py", f"print({json.dumps(found)!r})")

    program = f"{sys.executable} -IS {tmp_path / 'keys.py'}"
    write(tmp_path / "config", f"[profile lab]\ncredential_process = {program}\n")
    give("FIRST")
    backend = open_backend(bucket.url)
    assert backend.names() == [] and signatures[-1][0] == "FIRST"
    give("SECOND")
    wait_until(lambda: backend.names() == [] and signatures[-1][0] == "SECOND")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[other]\n", "ProfileNotFound"),
        ("[lab]\n", "it has none"),
        (SECRETS["AWS_SECRET_ACCESS_KEY"], "ConfigParseError"),
    ],
)
def test_a_profile_without_credentials(bucket, signatures, tmp_path, text, cause):
    write(tmp_path / "credentials", text)
    with pytest.raises(cs.InputError, match=rf"'lab' gave no credentials \({cause}\)") as caught:
        run(bucket.url)
    assert_discreet(caught.value)


@pytest.fixture
def seaweed(bucket, processes, tmp_path, monkeypatch):
    """A store's URL on SeaweedFS, which checks signatures as moto does not."""
    import boto3

    if not (weed := shutil.which("weed")):
        pytest.skip("SeaweedFS is not installed")
    names = [
        f"{part}.port{kind}"
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    ]
    with ExitStack() as stack:
        held = {name: stack.enter_context(socket.create_server(("127.0.0.1", 0))) for name in names}
        ports = {name: one.getsockname()[1] for name, one in held.items()}
    monkeypatch.delenv("AWS_SESSION_TOKEN")
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{ports['s3.port']}")
    flags = ports | {"ip": "127.0.0.1", "dir": tmp_path, "s3.port.iceberg": 0}
    flags |= {"master.telemetry": "false", "master.volumeSizeLimitMB": 16, "volume.max": 32}
    flags |= {f"{part}.localSocket": tmp_path / part for part in ("filer", "s3")}
    with (log := tmp_path / "log").open("w") as file:
        command = [weed, "server", "-s3", *(f"-{name}={value}" for name, value in flags.items())]
        processes.start(*command, stdout=file, stderr=file, cwd=tmp_path)
    wait_until(lambda: "S3 API Server" in log.read_text())
    client = boto3.Session().client("s3", region_name="us-east-1")
    client.create_bucket(Bucket="results")
    for key in ("first", "second"):  # a new server holds up its second write for 15 s
        client.put_object(Bucket="results", Key=key, Body=b"1")
    return "s3://results/runs/a"


@pytest.mark.slow
def test_seaweedfs(seaweed, monkeypatch):
    assert_extends(seaweed)
    assert_undisturbed(run(seaweed, 100, "mcmc", overwrite=True), "mcmc", 100)
    first, second = open_backend(seaweed), open_backend(seaweed)
    assert first.acquire() and second.has_writer() and not second.acquire()
    first.release()
    assert second.acquire()
    second.release()
    with pytest.raises(cs.InputError, match="there is no run"):
        cs.open_run(f"{seaweed}-absent")
    with pytest.raises(cs.InputError, match="has no bucket 'absent'"):
        run("s3://absent/a")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "another-dummy")
    with pytest.raises(cs.StoreError, match="access is denied"):
        cs.open_run(seaweed)
