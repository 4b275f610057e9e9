import pickle
import shutil
import socket
import ssl
import sys
import time
from contextlib import closing, suppress

import dask
import pytest
from click.testing import CliRunner
from distributed.comm import connect

import compstat_dist as cs
from compstat_dist.cli.main import main
from compstat_dist.engine.execution.clusters import client_for
from compstat_dist.service.certificates import write_certificates
from tests.faults.jobs import arguments, assert_undisturbed, submit
from tests.processes import Processes, compstat
from tests.service.cluster.nodes import assert_job_done, environment, up, write_job


@pytest.fixture(scope="module")
def secured(tmp_path_factory, certs):
    with closing(Processes()) as processes:
        folder = tmp_path_factory.mktemp("tls") / "up"
        yield up(processes, folder, "--workers", 1, "--port", 0, env=environment(certs)).address


def invoke(*words, certs=""):
    return CliRunner().invoke(main, list(map(str, words)), env={"COMPSTAT_CERTS": str(certs)})


def test_keys_are_private_and_nothing_is_overwritten(tmp_path):
    folder = tmp_path / "new/certs"
    assert invoke("cluster", "certs", folder).exit_code == 0
    modes = {path.name: path.stat().st_mode & 0o777 for path in folder.glob("*.key")}
    assert modes == {"scheduler.key": 0o600, "worker.key": 0o600, "client.key": 0o600}
    (folder / "ca.pem").unlink()
    before = {path: path.read_bytes() for path in folder.iterdir()}
    again = invoke("cluster", "certs", folder)
    assert (again.exit_code, "never overwritten" in again.stderr) == (2, True)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
    assert "Cannot write" in invoke("cluster", "certs", folder / "client.key/below").stderr


def test_certs_names_the_extra_that_it_needs(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "compstat_dist.service.certificates")
    monkeypatch.setitem(sys.modules, "cryptography", None)
    assert "the extra `tls`" in invoke("cluster", "certs", tmp_path).stderr


def handshake(certs, server, client):
    """In memory, under the strict checks that Python 3.13 makes by default."""
    wires, ends = (ssl.MemoryBIO(), ssl.MemoryBIO()), []
    for role, serves in ((client, False), (server, True)):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if serves else ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_REQUIRED
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        context.load_verify_locations(certs / "ca.pem")
        context.load_cert_chain(certs / f"{role}.pem", certs / f"{role}.key")
        ends.append(context.wrap_bio(wires[serves], wires[not serves], server_side=serves))
    for end in ends * 3:
        with suppress(ssl.SSLWantReadError):
            end.do_handshake()
    return [end.getpeercert()["subjectAltName"][0][1] for end in ends]


def test_certificates_pass_strict_checks_in_their_roles(certs):
    for pair in (["scheduler", "client"], ["scheduler", "worker"], ["worker", "scheduler"]):
        assert handshake(certs, *pair) == pair
    with pytest.raises(ssl.SSLCertVerificationError, match="purpose"):
        handshake(certs, "client", "worker")


def test_methods_submit_and_commands_speak_tls(secured, certs, tmp_path, store, monkeypatch):
    assert secured.startswith("tls://127.0.0.1:")
    (tmp_path / "mine").mkdir()
    for name in ("ca.pem", "client.pem", "client.key"):
        shutil.copy(certs / name, tmp_path / "mine")
    monkeypatch.setenv("COMPSTAT_CERTS", str(tmp_path / "mine"))
    assert_undisturbed(cs.abc_rejection(**arguments("abc_rejection", 400, 0), scheduler=secured))
    assert_undisturbed(submit(secured, store, pause=0).wait(120))
    for words in (["jobs"], ["status", store], ["summary", store], ["cancel", store]):
        answer = invoke(*words, "--scheduler", secured, certs=tmp_path / "mine")
        assert answer.exit_code == 0, answer.stderr
    assert invoke("cluster", "check", "--scheduler", secured, certs=certs).exit_code == 0


def test_a_peer_that_hangs_up_takes_no_other_connection_with_it(secured, certs, monkeypatch):
    """Left alone, newer OpenSSLs report its broken pipe on the scheduler's healthy connections."""
    monkeypatch.setenv("COMPSTAT_CERTS", str(certs))

    async def ask_and_leave(client):
        peer = await connect(secured, **client.connection_args)
        call = {"function": pickle.dumps(time.sleep), "args": pickle.dumps((0.1,))}
        await peer.write({"op": "run_function", **call})
        peer.abort()

    with client_for(secured) as client:
        workers = client.nthreads()
        for number in range(3):
            client.sync(ask_and_leave, client)
            time.sleep(0.2)
            assert client.submit(abs, -number).result(30) == number
        assert client.nthreads() == workers


def test_dasks_own_configuration_serves_a_client(secured, certs):
    files = {"ca-file": "ca.pem", "client.cert": "client.pem", "client.key": "client.key"}
    with dask.config.set({f"distributed.comm.tls.{k}": str(certs / v) for k, v in files.items()}):
        assert invoke("jobs", "--scheduler", secured).exit_code == 0


@pytest.mark.slow
def test_dasks_own_configuration_serves_a_cluster(processes, certs, tmp_path, store):
    settings = {"DASK_DISTRIBUTED__COMM__TLS__CA_FILE": str(certs / "ca.pem")}
    for role in ("scheduler", "worker", "client"):
        for setting, ending in (("CERT", "pem"), ("KEY", "key")):
            name = f"DASK_DISTRIBUTED__COMM__TLS__{role.upper()}__{setting}"
            settings[name] = str(certs / f"{role}.{ending}")
    env = environment(**settings)
    node = up(processes, tmp_path / "up", "--workers", 1, "--port", 0, env=env)
    assert node.address.startswith("tls://")
    where = ("--scheduler", node.address, "--store", store)
    assert compstat("run", write_job(tmp_path), *where, cwd=tmp_path, env=env).returncode == 0
    assert_job_done(store)


def test_wrong_certificates_are_named_as_the_cause(secured, certs, tmp_path):
    def refusal(address, folder):
        answer = invoke("jobs", "--scheduler", address, certs=folder)
        assert answer.exit_code in (1, 2)
        return answer.stderr

    assert "TLS needs a client certificate" in refusal(secured, "")
    assert "has no readable ca.pem, client.pem, client.key" in refusal(secured, tmp_path)
    assert "begins with tls://" in refusal(secured.replace("tls:", "tcp:"), certs)
    write_certificates(tmp_path)
    assert "of the same authority" in refusal(secured, tmp_path)
    shutil.copy(certs / "ca.pem", tmp_path)  # now we trust the scheduler, but it not us
    assert "of the same authority" in refusal(secured, tmp_path)
    shutil.copy(certs / "worker.key", tmp_path / "client.key")
    assert "Cannot load the client certificate" in refusal(secured, tmp_path)


@pytest.mark.slow
def test_tls_to_a_plain_scheduler(one_worker, certs):
    answer = invoke("jobs", "--scheduler", one_worker.replace("tcp:", "tls:"), certs=certs)
    assert (answer.exit_code, "Both ends must use TLS" in answer.stderr) == (1, True)


@pytest.mark.slow
def test_a_silent_port_is_given_up():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        answer = invoke("jobs", "--scheduler", f"tcp://127.0.0.1:{silent.getsockname()[1]}")
    assert "the port is silent" in answer.stderr, repr(answer.exception)
    assert answer.exit_code == 1
