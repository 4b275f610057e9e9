"""A store on S3 behaves as a folder does, and keeps its credentials to itself."""
# ruff: noqa: F811

import json
import os
import pickle
import sys
import traceback
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import cloudpickle
import pytest
import xarray as xr
from zarr.storage import ObjectStore

import compstat_dist as cs
from compstat_dist.store import retry
from compstat_dist.store.address import checked_endpoint
from compstat_dist.store.opening import open_backend
from tests.faults.jobs import arguments, assert_undisturbed, undisturbed
from tests.processes import ROOT, Cluster, compstat
from tests.s3 import (  # noqa: F401
    SECRETS,
    Relay,
    assert_no_secret,
    bucket,
    relay,
    s3_server,
    without_aws,
)
from tests.stores import arrays, assert_same_bits

pytestmark = pytest.mark.usefixtures("bucket")


def run(store, count=100, method="abc_rejection", **options):
    given = arguments(method, count, 0) | options
    return getattr(cs, method)(**given, scheduler="sync", store=store)


def reply(status, code):
    """An error as S3 gives it, which quotes the request's credentials."""
    body = f"<Error><Code>{code}</Code><Message>{' '.join(SECRETS.values())}</Message></Error>"
    head = f"HTTP/1.1 {status} Error\r\nContent-Length: {len(body)}\r\nConnection: close"
    return f"{head}\r\n\r\n{body}".encode()


def assert_discreet(error):
    assert_no_secret("".join(traceback.format_exception(error)))
    while error := error.__context__:
        assert_no_secret(repr(error))


@pytest.mark.parametrize("method", ["abc_rejection", pytest.param("mcmc", marks=pytest.mark.slow)])
def test_an_extended_run_has_the_bits_of_a_local_one(bucket, store, method):
    for count in (100, 200):
        assert_undisturbed(run(bucket.url, count, method), method, count)
        run(store, count, method)
    assert_undisturbed(cs.open_run(f"{bucket.url}/"), method, 200)
    files = {str(path.relative_to(store)): path for path in store.rglob("*") if path.is_file()}
    local = {name: path.read_bytes() for name, path in files.items() if name[0] != "."}
    remote = {key.removeprefix("runs/a/"): data for key, data in bucket.contents().items()}
    private = [name for name in remote if name[0] == "."]
    assert len(private) == 2  # the lease and the last commit's state
    assert remote.keys() - private == local.keys()
    assert [name for name in local if local[name] != remote[name]] == ["zarr.json"]


def test_plain_xarray_opens_it(bucket):
    run(bucket.url)
    tree = xr.open_datatree(ObjectStore(bucket.below("runs/a"), read_only=True), engine="zarr")
    assert_same_bits(arrays(SimpleNamespace(tree=tree)), undisturbed("abc_rejection", 100))


def test_overwriting_spares_the_neighbours(bucket):
    others = {"runs/a2/posterior/x/c.0.0": b"1", "runs/a.txt": b"2", "runs/zarr.json": b"3"}
    for key, data in others.items():
        bucket.client.put(key, data)
    cs.bootstrap(range(30), "mean", seed=1, scheduler="sync", store=bucket.url)
    old_groups = set(cs.open_run(bucket.url).tree.children)
    beside = {f"runs/a/{group}2/notes": b"4" for group in old_groups}
    for key, data in beside.items():
        bucket.client.put(key, data)
    with pytest.raises(cs.InputError, match="overwrite"):
        run(bucket.url)
    replaced = run(bucket.url, overwrite=True)
    assert_undisturbed(replaced, count=100)
    assert (others | beside).items() <= bucket.contents().items()
    gone = old_groups - set(replaced.tree.children)
    assert gone and not gone & set(open_backend(bucket.url).names())


@pytest.mark.parametrize("key", ["runs/a/thesis.tex", "runs/a/deep/er", "runs/a/zarr.json"])
def test_a_prefix_with_other_objects_is_not_touched(bucket, key):
    bucket.client.put(key, b"{}")
    with pytest.raises(cs.InputError, match=r"not a compstat store|compstat did not write"):
        run(bucket.url, overwrite=True)
    assert bucket.contents() == {key: b"{}"}


def test_a_folder_made_in_a_console_counts_as_empty(bucket):
    import boto3

    console = boto3.client("s3", endpoint_url=os.environ["AWS_ENDPOINT_URL"])
    console.put_object(Bucket=bucket.name, Key="runs/a/")
    assert_undisturbed(run(bucket.url), count=100)


@pytest.mark.parametrize("prefix", ["", "/é 100%/[a]"])
def test_a_whole_bucket_or_an_odd_prefix(bucket, prefix):
    run(f"s3://{bucket.name}{prefix}")
    assert_undisturbed(cs.open_run(f"s3://{bucket.name}{prefix}"), count=100)
    assert f"{prefix}/zarr.json"[1:] in bucket.contents()


@pytest.mark.slow
def test_the_commands(bucket, tmp_path):
    def command(*words):
        return compstat(*words, cwd=tmp_path)

    job = ROOT / "examples" / "law_schools.toml"
    ran = command("run", job, "--store", bucket.url, "--set", "n_resamples=500", "--json")
    assert ran.returncode == 0, ran.stderr
    assert command("summary", bucket.url, "--json").stdout == ran.stdout
    assert json.loads(command("status", bucket.url, "--json").stdout)["status"] == "complete"
    assert "intact" in command("verify", bucket.url).stdout
    (listed,) = json.loads(command("list", bucket.url.rpartition("/")[0], "--json").stdout)
    assert (listed["name"], listed["status"]) == ("a", "complete")
    lost, flipped, *_ = (key for key in bucket.contents() if "/c." in key)
    bucket.client.delete(lost)
    bucket.client.put(flipped, bucket.read(flipped)[::-1])
    verified = command("verify", bucket.url)
    assert verified.returncode == 1
    assert f"{lost.removeprefix('runs/a/')} is missing" in verified.stdout
    assert f"{flipped.removeprefix('runs/a/')} fails its checksum" in verified.stdout
    assert list(tmp_path.iterdir()) == []


def test_a_submitted_job_shows_its_credentials_to_nobody(bucket, tmp_path):
    sent = bytearray()

    def record(request, data):
        sent.extend(data)
        return data

    given = arguments("abc_rejection", 100, 0)
    given["model"].mark = "a mark in the job"
    with (
        closing(Cluster(tmp_path / "scheduler", 0)) as cluster,
        closing(Relay(int(cluster.address.rpartition(":")[2]))) as tap,
    ):
        tap.on_request = tap.on_reply = record
        cluster.address, cluster._env = f"tcp://127.0.0.1:{tap.port}", without_aws()
        cluster.start_worker()
        job = cs.submit("abc_rejection", **given, scheduler=cluster.address, store=bucket.url)
        assert_undisturbed(job.wait(120), count=100)
        assert_no_secret(job.log())
    assert sent.count(b"a mark in the job") >= 2  # to the scheduler, and on to the worker
    assert b"compute-task" in sent
    stored = bucket.contents()
    assert b"Ended: complete" in stored["runs/a/.compstat/log"]
    for data in (sent, *stored.values(), *map(Path.read_bytes, tmp_path.rglob("*.log"))):
        assert_no_secret(data)


def test_a_pickled_run_holds_no_credential(bucket):
    finished = run(bucket.url)
    assert_no_secret(cloudpickle.dumps((finished, finished.tree)))
    assert_undisturbed(pickle.loads(pickle.dumps(finished)), count=100)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("gs://{secret}@bucket/a", "gs:// URLs do not work"),
        ("s3://{key}:{secret}@bucket/a", "no credentials"),
        ("s3://{key}:a/{secret}@bucket/a", "no credentials"),
        ("s3://bucket/a?X-Amz-Credential={key}", "no credentials, port or query"),
        ("s3:///a", "bucket's name"),
        ("s3://bucket/a/../b", "prefix"),
        ("s3://bucket//a", "prefix"),
        ("s3:/bucket/a", "not a Path"),
    ],
)
def test_a_bad_url(url, message):
    url = url.format(key=SECRETS["AWS_ACCESS_KEY_ID"], secret=SECRETS["AWS_SECRET_ACCESS_KEY"])
    with pytest.raises(cs.InputError, match=message) as caught:
        run(url)
    assert_discreet(caught.value)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}, "needs credentials"),
        ({"AWS_SECRET_ACCESS_KEY": None}, "AWS_SECRET_ACCESS_KEY is not set"),
        ({"AWS_SESSION_TOKEN": SECRETS["AWS_SESSION_TOKEN"] + "\n"}, "AWS_SESSION_TOKEN must"),
        ({"AWS_ENDPOINT_URL": "127.0.0.1:9000"}, "AWS_ENDPOINT_URL must be a URL"),
        ({"AWS_ENDPOINT_URL": f"http://{SECRETS['AWS_ACCESS_KEY_ID']}@127.0.0.1"}, "no credent"),
    ],
)
def test_bad_variables(changes, message):
    variables = {name: value for name, value in (os.environ | changes).items() if value}
    with pytest.raises(cs.InputError, match=message) as caught:
        checked_endpoint(variables)
    assert_discreet(caught.value)


def test_the_endpoint_for_s3_comes_before_the_general_one(bucket, relay, s3_server, monkeypatch):
    relay.close()
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"http://127.0.0.1:{s3_server}")
    assert open_backend(bucket.url).names() == []


def test_without_obstore(bucket, monkeypatch):
    monkeypatch.setitem(sys.modules, "obstore.store", None)
    with pytest.raises(cs.InputError, match=r'pip install "\.\[s3\]"'):
        run(bucket.url)


@pytest.mark.filterwarnings("error:Cannot use the store")
@pytest.mark.parametrize("use", [run, cs.open_run])
class TestErrorsThatAreNotWaitedOut:
    def test_a_missing_bucket(self, use):
        with pytest.raises(cs.InputError, match="has no bucket 'absent'"):
            use("s3://absent/a")

    def test_an_endpoint_that_never_answered(self, bucket, relay, use):
        relay.close()
        with pytest.raises(cs.StoreError, match=f"{relay.endpoint} does not answer"):
            use(bucket.url)

    @pytest.mark.parametrize(
        ("status", "code", "message"),
        [
            (403, "InvalidAccessKeyId", r"access is denied \(HTTP 403 InvalidAccessKeyId\)"),
            (400, "ExpiredToken", r"access is denied \(HTTP 400 ExpiredToken\)"),
            (301, "PermanentRedirect", "Set AWS_REGION"),
        ],
    )
    def test_a_refusal(self, bucket, relay, use, status, code, message):
        relay.on_reply = lambda request, data: reply(status, code)
        with pytest.raises(cs.StoreError, match=message) as caught:
            use(bucket.url)
        assert_discreet(caught.value)


@pytest.mark.slow
def test_an_outage_that_lasts_is_an_error_that_loses_nothing(bucket, relay, monkeypatch):
    run(bucket.url)
    monkeypatch.setattr(retry, "RETRY_SECONDS", 0.1)
    passing = relay.on_reply

    def fail_from_the_first_chunk(request, data):
        if request.startswith(b"PUT") and b"/c." in request.partition(b"\r")[0]:
            relay.on_reply = lambda request, data: reply(503, "SlowDown")
        return data

    relay.on_request = fail_from_the_first_chunk
    with (
        pytest.warns(cs.DiagnosticWarning, match="HTTP 503 SlowDown.*Trying again"),
        pytest.raises(cs.StoreError, match="Cannot reach the store") as caught,
    ):
        run(bucket.url, 200)
    assert_discreet(caught.value)
    relay.on_request = relay.on_reply = passing
    assert_undisturbed(run(bucket.url, 200), count=200)
