"""A real Kubernetes control plane on loopback, empty at each start. Containers do not run."""

import json
import os
import random
import shutil
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from http.client import HTTPException, HTTPSConnection
from pathlib import Path
from typing import Any, Self

from reconciler.model.errors import ReconcilerError
from reconciler.sandbox import credentials, flags, openshift, tools
from reconciler.sandbox.files import Files
from reconciler.sandbox.locks import locked
from reconciler.sandbox.node import writes
from reconciler.sandbox.processes import ProcessGroup, python_module

_START_SECONDS = 120
# Below the range that the kernel hands to outgoing connections, so that none of those takes the
# API server's port while it is stopped.
_PORTS = range(20000, 32768)
_CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


class Sandbox:
    """`url` and `token` are set by `start`, as is `bin`, the folder that holds kubectl."""

    url: str
    token: str
    bin: Path

    def __init__(
        self,
        directory: Path,
        *,
        controllers: bool = True,
        node: bool = True,
        openshift: bool = False,
        audit: bool = False,
    ) -> None:
        self._files = Files(directory.absolute())
        self._state = self._files.state
        self.directory = self._files.directory
        self.kubeconfig = self._files.kubeconfig
        self.ca_file = self._state / "ca.crt"
        self.cert_file = self._state / "admin.crt"
        self.key_file = self._state / "admin.key"
        self.audit_log = self._state / "audit.log"
        self.controllers = controllers
        self._node = node
        self._openshift = openshift
        self._audit = audit
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Returns when everything is ready for use. A failed start leaves no process behind."""
        self.bin = tools.install(tools.CONTROL_PLANE)
        try:
            with ExitStack() as cleanup:
                self.directory.mkdir(parents=True, exist_ok=True)
                cleanup.enter_context(locked(self.directory, wait=False))
                self._files.create()
                cleanup.callback(shutil.rmtree, self._state / "etcd", ignore_errors=True)
                self._processes = cleanup.enter_context(closing(ProcessGroup(self._state)))
                self._launch()
                self._cleanup = cleanup.pop_all()
        except BlockingIOError as error:
            raise ReconcilerError(
                f"a sandbox is already running in {self.directory}",
                remedy="Stop it with `reconciler sandbox down`, or choose another folder.",
            ) from error
        except OSError as error:
            raise ReconcilerError(f"cannot start a sandbox in {self.directory}: {error}") from error

    def stop(self) -> None:
        """Ends every process and drops the cluster's data. The logs stay."""
        self._cleanup.close()

    def check(self) -> None:
        """Raises if one of the programs has ended by itself."""
        self._processes.check()

    def stop_api_server(self) -> None:
        """Ends it abruptly, as an outage would."""
        self._processes.kill("kube-apiserver")

    def start_api_server(self) -> None:
        """Starts it on the same port and data, and waits until it is ready."""
        arguments = flags.api_server(
            self._port, self._etcd_port, controllers=self.controllers, audit=self._audit
        )
        # A webhook or APIService may name any host. Go sends all but loopback addresses to the
        # proxy, and nothing listens at this one: the port is ours, on another address.
        no_way_out = {"HTTPS_PROXY": f"http://127.0.0.2:{self._port}"}
        self._run("kube-apiserver", arguments, no_way_out)
        self._wait_for_path("kube-apiserver", "/readyz")

    def _launch(self) -> None:
        self._port, self._etcd_port, peer_port = _free_ports(3)
        self.url = f"https://127.0.0.1:{self._port}"
        tokens = self._write_configuration()
        # etcd 3.4 runs on Arm only when told to.
        arm = {"ETCD_UNSUPPORTED_ARCH": "arm64"}
        self._run("etcd", flags.etcd(self._etcd_port, peer_port), arm)
        # The API server would back off for a second after a refused connection.
        self._wait("etcd", lambda: _listens(self._etcd_port))
        self.start_api_server()
        if self._openshift:
            self._define_openshift_kinds()
        if self._node:
            self._start_node(tokens[credentials.NODE])
        if self.controllers:
            name = "kube-controller-manager"
            self._run(name, flags.controller_manager(), {})
            self._wait_for_path(name, "/api/v1/namespaces/default/serviceaccounts/default")
        if self._node:
            self._wait_for_path("node", f"/api/v1/nodes/{writes.NODE_NAME}")

    def _write_configuration(self) -> dict[str, str]:
        credentials.write_certificates(self._state)
        tokens = credentials.write_tokens(self._state / "tokens.csv")
        self.token = tokens[credentials.ADMIN]
        self._tls = ssl.create_default_context(cafile=self.ca_file)
        for path, user in (
            (self.kubeconfig, credentials.ADMIN),
            (self._state / "controllers.kubeconfig", credentials.CONTROLLERS),
        ):
            credentials.write_kubeconfig(path, self.url, self.ca_file, tokens[user])
        (self._state / "audit-policy.json").write_text(json.dumps(flags.AUDIT_POLICY))
        return tokens

    def _run(self, program: str, arguments: list[str], environment: dict[str, str]) -> None:
        """The user's own environment stays out: ETCD_* and proxy variables would be obeyed."""
        self._processes.start(program, [str(self.bin / program), *arguments], environment)

    def _start_node(self, token: str) -> None:
        command, imports = python_module("reconciler.sandbox.node.agent")
        command += [self.url, str(self.ca_file), *(["openshift"] if self._openshift else [])]
        self._processes.start("node", command, {**os.environ, **imports, "NODE_TOKEN": token})

    def _define_openshift_kinds(self) -> None:
        definitions = openshift.definitions()
        for definition in definitions:
            if not self._succeeds("POST", _CRDS, definition):
                raise ReconcilerError(f"the sandbox refused {definition['metadata']['name']}")
        for spec in (definition["spec"] for definition in definitions):
            self._wait_for_path("kube-apiserver", f"/apis/{spec['group']}/v1")

    def _wait_for_path(self, program: str, path: str) -> None:
        self._wait(program, lambda: self._succeeds("GET", path))

    def _wait(self, program: str, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not ready():
            self.check()
            if time.monotonic() > deadline:
                raise ReconcilerError(
                    f"the sandbox's {program} was not ready after {_START_SECONDS} s",
                    remedy=f"See {self._processes.log(program)}.",
                )
            time.sleep(0.05)

    def _succeeds(self, method: str, path: str, body: dict[str, Any] | None = None) -> bool:
        headers = {"Authorization": f"Bearer {self.token}", "User-Agent": "sandbox"}
        connection = HTTPSConnection("127.0.0.1", self._port, timeout=30, context=self._tls)
        with suppress(OSError, HTTPException), closing(connection):
            connection.request(method, path, json.dumps(body) if body else None, headers)
            return connection.getresponse().status < 300
        return False


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _free_ports(count: int) -> list[int]:
    free = []
    for port in random.SystemRandom().sample(_PORTS, 200):
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            free.append(port)
        if len(free) == count:
            return free
    raise ReconcilerError("found no free port on 127.0.0.1 for the sandbox")
