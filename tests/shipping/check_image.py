"""Builds the Dockerfile and runs the result as a pod would be run. Started by run.sh."""

import json
import os
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest

from reconciler.sandbox import tools
from tests.shipping.stage import (
    BASE,
    SCRATCH,
    TRUST,
    answers,
    container,
    free_port,
    run,
    serving_site,
)
from tests.support.paths import ROOT
from tests.support.rendering import write
from tests.support.waiting import eventually

UID = 1000730000  # As OpenShift assigns them.
ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"


def buildah(*args):
    storage = ("--root", SCRATCH / "storage", "--runroot", SCRATCH / "run")
    env = {**os.environ, "BUILDAH_ISOLATION": "chroot"}
    return run("buildah", "--storage-driver=vfs", *storage, *args, env=env, cwd=ROOT)


@pytest.fixture(scope="module")
def image():
    try:
        base = buildah("from", "scratch")
        buildah("add", "--quiet", base, BASE, "/")
        buildah("config", *(f"--env={name}={value}" for name, value in TRUST.items()), base)
        buildah("commit", "--quiet", "--rm", base, "base")
        options = ("--format=docker", "--pull-never", "--build-arg=BASE=localhost/base")
        buildah("bud", *options, "--tag=reconciler", ".")
        config = json.loads(buildah("inspect", "--type=image", "reconciler"))["Docker"]["config"]
        name = buildah("from", "--pull-never", "reconciler")
        yield SimpleNamespace(name=name, root=Path(buildah("mount", name)), config=config)
    finally:
        buildah("rm", "--all")
        buildah("rmi", "--all", "--force")


def test_what_the_image_holds(image):
    def inside(script):
        return buildah("run", image.name, "--", "sh", "-ec", script)

    assert inside("id -u") == "65532"
    versions = inside("kustomize version; helm version; sops --version --disable-version-check")
    for spec in tools.RENDER_TOOLS:
        assert spec.partition("=")[2] in versions
    inside("reconciler --version; git --version; gpg --version; ps --version")
    assert inside("find /usr /opt -type f -perm /6000") == ""
    for source in image.root.glob("opt/reconciler/lib/*/site-packages/reconciler/**/*.py"):
        assert list(source.parent.glob(f"__pycache__/{source.stem}.*.pyc"))
    print("size:", run("du", "-sh", image.root))


def test_the_daemon_as_a_pod(image, sandbox, kubectl, render_tools, tmp_path):
    kubectl("apply", "-k", ROOT / "deploy")
    token = kubectl("create", "token", "reconciler", "-n", "reconciler-system")
    account = {"token": token.strip(), "ca.crt": sandbox.ca_file.read_text()}
    port = free_port()
    env = dict(entry.split("=", 1) for entry in image.config["Env"]) | {
        "KUBERNETES_SERVICE_HOST": "127.0.0.1",
        "KUBERNETES_SERVICE_PORT": sandbox.url.rpartition(":")[2],
        "HEALTH_PORT": str(port),
    }
    as_user = ["setpriv", f"--reuid={UID}", "--regid=0", "--clear-groups", "--no-new-privs"]
    as_user += ["--bounding-set=-all", "env", "-i", *(f"{k}={v}" for k, v in env.items())]

    with serving_site(tmp_path, kubectl) as site:
        config = json.dumps(site.config("/etc/reconciler-credentials/", port))
        mounts = {
            "/etc/reconciler": write(tmp_path / "etc", {"config.yaml": config, **site.public}),
            "/etc/reconciler-credentials": write(tmp_path / "keys", site.secrets),
            ACCOUNT: write(tmp_path / "account", account),
        }
        for target in mounts:
            if target.startswith("/etc"):
                (image.root / target[1:]).mkdir()
        arguments = [
            *("--read-only", "--kill-signal=SIGTERM", "--machine=pod", "--directory", image.root),
            *(f"--bind-ro={source}:{target}" for target, source in mounts.items()),
            *(*as_user, *image.config["Entrypoint"], "run"),
        ]
        with container(arguments, tmp_path / "log") as (process, first):

            def inside(script, *args):
                entering = ("nsenter", "--all", "--target", first, *as_user)
                return run(*entering, "sh", "-c", script, "-", *args, env=env)

            site.wait_until_deployed()
            eventually(lambda: answers(port, "/readyz"))
            assert "Read-only file system" in inside("touch /var/tmp/file || true")
            assert "All is well" in inside("reconciler doctor")

            health_check = image.config["Healthcheck"]["Test"][1:]
            inside('"$@"', *health_check)
            daemon = int(run("pgrep", "--parent", first, "--oldest"))
            os.kill(daemon, signal.SIGSTOP)
            assert inside('"$@" 2>/dev/null; echo $?', *health_check) == "1"
            os.kill(daemon, signal.SIGCONT)

            site.commit("later")
            os.kill(first, signal.SIGHUP)
            eventually(lambda: site.value("cm/later"))
            orphan = inside("true & echo $!")
            eventually(lambda: not inside(f"ps -o pid= -p {orphan} || true"))

            os.kill(first, signal.SIGTERM)
            assert process.wait(15) == 0
