"""Hosts on a private network: a namespace each, joined by veth pairs to a bridge in another."""

import secrets
import shutil
import subprocess

import pytest


def _ip(line):
    subprocess.run(["ip", *line.split()], check=True, capture_output=True)


class Network:
    def __init__(self, folder):
        self._prefix, self._namespaces = f"compstat-{secrets.token_hex(4)}", []
        self._hosts = folder / "hosts"
        self._hosts.write_text("127.0.0.1 localhost\n")
        self.addresses = {}

    def open(self):
        if not shutil.which("ip"):
            pytest.skip("iproute2 is not installed")
        try:
            self._switch = self._namespace("switch")
            _ip(f"-n {self._switch} link add bridge0 up type bridge")
            subprocess.run([*self.host("trial"), "true"], check=True, capture_output=True)
        except subprocess.CalledProcessError as error:
            pytest.skip(f"cannot make network namespaces: {error.stderr.decode().strip()}")

    def _namespace(self, name):
        namespace = f"{self._prefix}-{name}"
        _ip(f"netns add {namespace}")
        self._namespaces.append(namespace)
        return namespace

    def host(self, name):
        """Add a host that the others know by `name`. Return the words that run a command on it."""
        namespace, number = self._namespace(name), len(self.addresses) + 2
        address = self.addresses[name] = f"192.0.2.{number}"
        _ip(f"-n {self._switch} link add v{number} type veth peer name eth0 netns {namespace}")
        _ip(f"-n {self._switch} link set v{number} master bridge0 up")
        _ip(f"-n {namespace} address add {address}/24 dev eth0")
        _ip(f"-n {namespace} link set eth0 up")
        _ip(f"-n {namespace} link set lo up")
        _ip(f"-n {namespace} route add default dev eth0")  # dask finds its own address by it
        with self._hosts.open("a") as hosts:
            hosts.write(f"{address} {name}\n")
        # `ip netns exec` gives the command a private set of mounts.
        with_names = ["sh", "-c", 'mount --bind "$0" /etc/hosts && exec "$@"', str(self._hosts)]
        return ["ip", "netns", "exec", namespace, *with_names]

    def close(self):
        for namespace in self._namespaces:
            subprocess.run(["ip", "netns", "delete", namespace], check=False)
