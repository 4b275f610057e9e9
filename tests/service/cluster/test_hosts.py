"""Clusters of several hosts, each a network namespace: by hand, from compose, from Kubernetes."""

import json
import shutil
import sys

import pytest
import yaml

from tests.processes import ROOT, call
from tests.service.cluster.nodes import assert_job_done, environment, up, write_job
from tests.stores import done, wait_until

SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


def succeeds(inside, *command, cwd, env):
    finished = call(*inside, *command, cwd=cwd, env=env)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


def listening(inside):
    lines = succeeds(inside, "ss", "-Hltn", cwd=ROOT, env=None).splitlines()
    return sorted(line.split()[3] for line in lines)


def start(processes, inside, command, folder, env):
    folder.mkdir()
    with folder.with_suffix(".log").open("w") as log:
        return processes.start(*inside, *command, cwd=folder, env=env, stdout=log, stderr=log)


def submit_and_watch(inside, address, job, store, env, meanwhile=lambda: None):
    through = ("--scheduler", address)
    here = {"cwd": job.parent, "env": env}
    succeeds(inside, "compstat", "cluster", "check", job, *through, **here)
    succeeds(inside, "compstat", "submit", job, "--store", store, *through, **here)
    meanwhile()
    succeeds(inside, "compstat", "status", store, "--watch", *through, **here)


@pytest.mark.slow
def test_separate_hosts_over_tls(network, processes, certs, tmp_path, store):
    def holding(*roles):
        folder = tmp_path / f"certs-{roles[0]}"
        folder.mkdir(exist_ok=True)
        for name in ("ca.pem", *(f"{role}.{end}" for role in roles for end in ("pem", "key"))):
            shutil.copy(certs / name, folder)
        return environment(folder)

    hosts = {name: network.host(name) for name in ("head", "a", "b", "laptop")}

    def node(name, role, *words):
        return up(processes, tmp_path / name, *words, env=holding(role), inside=hosts[name])

    head = node("head", "scheduler", "--workers", 0, "--host", "0.0.0.0")
    assert head.address == f"tls://{network.addresses['head']}:8786"
    crews = [
        node(name, "worker", "--workers", 1, "--scheduler", "tls://head:8786") for name in "ab"
    ]
    assert listening(hosts["head"]) == ["0.0.0.0:8786", "127.0.0.1:8787"]
    bound = {address.partition(":")[0] for address in listening(hosts["a"])}
    assert bound == {"127.0.0.1", network.addresses["a"]}

    def lose_a_host():
        wait_until(lambda: done(store))
        processes.kill(crews[0])
        assert done(store) < 1000

    job, laptop = write_job(tmp_path / "job", 1000, pause=0.01), hosts["laptop"]
    submit_and_watch(laptop, "tls://head:8786", job, store, holding("client"), lose_a_host)
    assert_job_done(store, 1000)

    plain = ("compstat", "cluster", "up", "--scheduler", "tcp://head:8786")
    refused = call(*laptop, *plain, cwd=tmp_path, env=environment())
    assert f"Refusing to listen on {network.addresses['laptop']}" in refused.stderr


def test_compose_accepts_the_file():
    for command in (["docker-compose"], ["docker", "compose"]):
        if shutil.which(command[0]) and not call(*command, "version", cwd=ROOT).returncode:
            break
    else:
        pytest.skip("neither docker-compose nor docker compose is installed")
    services = json.loads(succeeds(command, "config", "--format=json", cwd=ROOT, env=None))
    assert services["services"].keys() == {"scheduler", "worker"}


def test_compose_publishes_on_loopback_only():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert ports and all(port.startswith("127.0.0.1:") for port in ports)


@pytest.mark.slow
def test_the_commands_of_compose(network, processes, tmp_path, store):
    env, hosts, started = environment(), {}, {}

    def healthy(name, service):
        kind, *command = SERVICES[service]["healthcheck"]["test"]
        assert kind == "CMD"
        return call(*hosts[name], *command, cwd=tmp_path, env=env).returncode == 0

    for name, service in (("scheduler", "scheduler"), ("one", "worker"), ("two", "worker")):
        hosts[name] = network.host(name)
        assert not healthy(name, service)
        command = SERVICES[service]["command"]
        started[name] = start(processes, hosts[name], command, tmp_path / name, env)
        wait_until(lambda: healthy(name, service), every=0.3)  # noqa: B023
    published = {int(port.rpartition(":")[2]) for port in SERVICES["scheduler"]["ports"]}
    assert set(listening(hosts["scheduler"])) == {f"0.0.0.0:{port}" for port in published}
    job = write_job(tmp_path / "job")
    submit_and_watch(hosts["scheduler"], "tcp://scheduler:8786", job, store, env)
    assert_job_done(store)
    for name in ("one", "two", "scheduler"):
        started[name].terminate()
        assert started[name].wait(60) == 143


@pytest.mark.slow
def test_the_commands_of_kubernetes(network, processes, certs, tmp_path, store):
    *_, manifest = yaml.safe_load_all((ROOT / "cluster/kubernetes.yaml").read_text())

    def pod(name, role):
        spec, secret = manifest["spec"][role]["spec"], tmp_path / f"secret-{role}"
        secret.mkdir()
        for item in spec["volumes"][0]["secret"]["items"]:
            shutil.copy(certs / item["key"], secret / item["path"])
        (container,) = spec["containers"]
        command = [
            word.replace("=/certs/", f"={secret}/").replace("$(DASK_WORKER_NAME)", name)
            for word in container["args"]
        ]
        env = environment(**{variable["name"]: variable["value"] for variable in container["env"]})
        start(processes, network.host(name), command, tmp_path / name, env)

    pod("compstat-scheduler", "scheduler")
    pod("worker", "worker")
    laptop, env, address = (
        network.host("laptop"),
        environment(certs),
        "tls://compstat-scheduler:8786",
    )
    check = ("compstat", "cluster", "check", "--scheduler", address)
    wait_until(lambda: not call(*laptop, *check, cwd=tmp_path, env=env).returncode)
    script = """if True:
        from http.client import HTTPConnection
        for path in ("/health", "/info/main/workers.html"):
            connection = HTTPConnection("compstat-scheduler", 8787)
            connection.request("GET", path)
            print(connection.getresponse().status)
    """
    assert succeeds(laptop, sys.executable, "-c", script, cwd=tmp_path, env=env) == "200\n404\n"
    submit_and_watch(laptop, address, write_job(tmp_path / "job"), store, env)
    assert_job_done(store)
