"""Runs a kubeconfig's exec plugin.

The `kubernetes` package prepares the command. It would also run it, but with no deadline, and it
would only log a failure and go on with no credentials.
"""

import os
import signal
import subprocess
import time
from base64 import b64encode
from datetime import datetime

import orjson

from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import dig
from reconciler.model.objects import Obj

_SECONDS_FOR_A_PERSON = 300
_LONGEST_MESSAGE = 2000
_EXPIRY_MARGIN = 30
_CERTIFICATE = {
    "clientCertificateData": "client-certificate-data",
    "clientKeyData": "client-key-data",
}
_TRY_IT = "Log in again, or check the kubeconfig's `exec` section."


def run_plugin(plugin: Obj, server: Obj, seconds: float) -> tuple[Obj, float | None]:
    """The user's fields as a kubeconfig has them, and for how many seconds they are good."""
    attended = plugin.get("interactiveMode") != "Never" and os.isatty(0) and os.isatty(2)
    command, environment = _prepare(plugin, server, attended)
    name = f"the exec plugin {command[0]}"
    if plugin.get("interactiveMode") == "Always" and not attended:
        raise ReconcilerError(f"{name} needs a terminal", remedy="Use a service account's token.")
    seconds = _SECONDS_FOR_A_PERSON if attended else seconds
    try:
        done = _run(command, environment, attended, seconds)
    except (OSError, ValueError) as error:
        remedy = " ".join(str(plugin.get("installHint") or "Install it.").split())
        cause = getattr(error, "strerror", error)
        raise ReconcilerError(f"cannot start {name}: {cause}", remedy=remedy) from None
    except subprocess.TimeoutExpired as late:
        message = f"{name} did not end within {seconds:g} s{_said(late.stderr)}"
        raise ReconcilerError(message, remedy=_TRY_IT) from None
    if done.returncode:
        message = f"{name} failed with status {done.returncode}{_said(done.stderr)}"
        raise ReconcilerError(message, remedy=_TRY_IT)
    try:
        return _answer(orjson.loads(done.stdout), plugin["apiVersion"])
    except (ValueError, TypeError):
        message = f"{name} printed no valid ExecCredential of {plugin['apiVersion']}"
        raise ReconcilerError(message + _said(done.stderr), remedy=_TRY_IT) from None


def _prepare(plugin: Obj, server: Obj, attended: bool) -> tuple[list[str], dict[str, str]]:
    from kubernetes.config import ConfigException
    from kubernetes.config.exec_provider import ExecProvider
    from kubernetes.config.kube_config import ConfigNode

    try:
        provider = ExecProvider(ConfigNode("exec", plugin), None)  # type: ignore[no-untyped-call]
        command = [str(word) for word in provider.args]
    except (ConfigException, TypeError):
        raise ReconcilerError(
            "the kubeconfig's `exec` section is malformed",
            remedy="It takes apiVersion, command, a list of args, and env with names and values.",
        ) from None
    spec: Obj = {"interactive": attended}
    if plugin.get("provideClusterInfo"):
        spec["cluster"] = {name: value for name, value in server.items() if name != "extensions"}
        for extension in server.get("extensions", ()):
            if dig(extension, "name") == "client.authentication.k8s.io/exec":
                spec["cluster"]["config"] = extension.get("extension")
    request = {"apiVersion": provider.api_version, "kind": "ExecCredential", "spec": spec}
    environment = {str(name): str(value) for name, value in provider.env.items()}
    return command, environment | {"KUBERNETES_EXEC_INFO": orjson.dumps(request).decode()}


def _run(
    command: list[str], environment: dict[str, str], attended: bool, seconds: float
) -> "subprocess.CompletedProcess[bytes]":
    """A plugin that may ask a person shares our terminal. Any other ends with its children."""
    with subprocess.Popen(
        command,
        env=environment,
        stdin=None if attended else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=None if attended else subprocess.PIPE,
        start_new_session=not attended,
    ) as process:
        try:
            stdout, stderr = process.communicate(timeout=seconds)
        finally:
            if process.returncode is None:
                (os.kill if attended else os.killpg)(process.pid, signal.SIGKILL)
    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)


def _said(stderr: bytes | None) -> str:
    text = " ".join((stderr or b"").decode(errors="replace").split())
    return f": {text[-_LONGEST_MESSAGE:]}" if text else ""


def _answer(answer: Obj, api_version: str) -> tuple[Obj, float | None]:
    user = {
        field: b64encode(str.encode(text)).decode()
        for name, field in _CERTIFICATE.items()
        if (text := dig(answer, "status", name))
    }
    if token := dig(answer, "status", "token"):
        user["token"] = str.strip(token)
    if not user or answer.get("apiVersion") != api_version:
        raise ValueError
    if not (expiry := answer["status"].get("expirationTimestamp")):
        return user, None
    left = datetime.fromisoformat(expiry).timestamp() - time.time()
    return user, max(left - _EXPIRY_MARGIN, left / 2, 1)
