"""Boots a Debian, and types the systemd steps of docs/install.md into it. Started by run.sh."""

import json
import re
import shutil
from types import SimpleNamespace

import pytest

from tests.shipping.stage import (
    BASE,
    NSPAWN,
    TRUST,
    answers,
    container,
    copy_checkout,
    free_port,
    run,
    serving_site,
)
from tests.support.cli import documents
from tests.support.objects import config_map
from tests.support.paths import ROOT
from tests.support.rendering import write
from tests.support.repo import Repo
from tests.support.waiting import eventually

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
INVENTORY = "/var/lib/reconciler/inventory.yaml"


def steps(heading):
    section = (ROOT / "docs/install.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"```sh\n(.*?)```", section, re.DOTALL)


INSTALL, START, LET_ANSIBLE_READ, USE_TIMER = steps("As a systemd service")


@pytest.fixture(scope="module")
def machine(tmp_path_factory, sandbox, kubectl):
    root = tmp_path_factory.mktemp("machine") / "root"
    run("cp", "-a", BASE, root)
    prepare = "apt-get install --yes --no-install-recommends systemd; useradd ansible"
    quiet = "systemctl mask apt-daily.timer apt-daily-upgrade.timer"
    run(*NSPAWN, "--directory", root, "sh", "-ec", f"{prepare}; {quiet}")
    copy_checkout(root / "root/checkout")
    write(root / "root", {"kubeconfig": kubectl("config", "view", "--minify", "--flatten")})
    env = {"PATH": PATH, "HOME": "/root", "KUBECONFIG": "/root/kubeconfig", **TRUST}

    with container(
        ["--boot", "--machine=reconciler-check", "--directory", root], root.with_name("log")
    ) as (_, first):

        def shell(script, check=True, **more):
            entering = ("nsenter", "--all", "--target", first)
            script = f"cd /root/checkout\n{script}"
            return run(*entering, "sh", "-ec", script, env=env | more, check=check)

        def show(name, unit="reconciler"):
            return shell(f"systemctl show --value --property {name} {unit}")

        eventually(lambda: shell("systemctl is-active multi-user.target", False) == "active")
        shell(INSTALL)
        try:
            yield SimpleNamespace(root=root, shell=shell, show=show)
        finally:
            print(shell("journalctl --no-pager -n 60 -u 'reconciler*'"))
    shutil.rmtree(root)


@pytest.fixture(scope="module")
def started(machine, kubectl, tmp_path_factory):
    """The config is the one that `init` writes."""
    namespace = kubectl.new_namespace()
    folder = tmp_path_factory.mktemp("shop")
    first = config_map("first")
    first["metadata"]["namespace"] = namespace
    Repo(folder / "shop").commit({"deploy/first.yaml": documents(first)})
    run("git", "clone", "--quiet", "--bare", folder / "shop", machine.root / "srv/shop.git")
    machine.shell("chown -R reconciler /srv/shop.git; git config --global safe.directory '*'")
    print(machine.shell(START, REPO="file:///srv/shop.git"))
    return namespace


@pytest.fixture(scope="module")
def site(machine, started, kubectl, render_tools, tmp_path_factory):
    """The daemon, restarted with a repo that needs keys and programs."""
    for program in ("kustomize", "helm", "sops"):
        shutil.copy(render_tools / program, machine.root / "usr/local/bin")
    with serving_site(tmp_path_factory.mktemp("site"), kubectl) as site:
        site.port = free_port()
        config = site.config("${CREDENTIALS_DIRECTORY}/reconciler.", site.port)
        config["inventory"] = {"path": INVENTORY}
        machine.shell("systemctl stop reconciler")
        write(
            machine.root / "etc/credstore", {f"reconciler.{n}": v for n, v in site.secrets.items()}
        )
        write(machine.root / "etc/reconciler", {"config.yaml": json.dumps(config), **site.public})
        machine.shell("chmod 600 /etc/credstore/*; systemctl start reconciler")
        yield site


def test_the_steps_give_a_running_daemon(machine, started, kubectl):
    assert machine.show("ActiveState") == "active"
    eventually(lambda: kubectl("get", "cm/first", "-n", started, check=False))


def test_the_hardening_is_in_force(machine, started):
    pid = machine.show("MainPID")
    status = machine.shell(f"cat /proc/{pid}/status")
    for line in ("NoNewPrivs:\t1", "Seccomp:\t2", "CapBnd:\t0000000000000000"):
        assert line in status
    assert machine.shell(f"ps -o user:20= -p {pid}") == "reconciler"
    assert machine.shell(f"findmnt --task {pid} -n -o OPTIONS /").startswith("ro,")


def test_every_program_works_under_it(machine, site):
    site.wait_until_deployed()
    eventually(lambda: answers(site.port, "/readyz"))
    assert "All is well" in machine.shell("CREDENTIALS_DIRECTORY=/etc/credstore reconciler doctor")


def test_reload_starts_a_pass(machine, site):
    pid = machine.show("MainPID")
    site.commit("reloaded")
    machine.shell("systemctl reload reconciler")
    eventually(lambda: site.value("cm/reloaded"))
    assert machine.show("MainPID") == pid


def test_ansible_can_read_the_inventory_alone(machine, site):
    def read(command):
        return machine.shell(f"runuser -u ansible -- {command}", check=False)

    eventually(lambda: site.namespace in machine.shell(f"cat {INVENTORY}", check=False))
    assert "Permission denied" in read(f"cat {INVENTORY}")
    machine.shell(LET_ANSIBLE_READ)
    assert site.namespace in read(f"cat {INVENTORY}")
    assert read("ls -A /var/lib/reconciler") == "inventory.yaml"
    assert machine.shell("ls /var/cache/reconciler/git/repos")
    for private in ("/var/cache/reconciler", "/etc/reconciler", "/etc/credstore"):
        assert "Permission denied" in read(f"ls {private}")


def test_the_watchdog_restarts_a_stuck_daemon(machine, site):
    fed = machine.show("WatchdogTimestampMonotonic")
    eventually(lambda: machine.show("WatchdogTimestampMonotonic") != fed)
    assert machine.show("NRestarts") == "0"
    machine.shell(f"kill -STOP {machine.show('MainPID')}")
    site.commit("restarted")
    eventually(lambda: site.value("cm/restarted"), 150)
    assert machine.show("NRestarts") == "1"


def test_a_clean_stop_and_the_timer(machine, site):
    machine.shell("systemctl stop reconciler")
    assert (machine.show("Result"), machine.show("ExecMainStatus")) == ("success", "0")
    site.commit("timed")
    machine.shell(USE_TIMER)
    eventually(lambda: site.value("cm/timed"))
    eventually(lambda: machine.show("ActiveState", "reconciler-sync") != "activating")
    assert machine.show("Result", "reconciler-sync") == "success"
    assert machine.show("NextElapseUSecMonotonic", "reconciler-sync.timer") != "infinity"


def test_the_pip_steps(machine):
    (pip,) = steps("With pip")
    assert "/root/.local/share/reconciler/bin/" in machine.shell(
        f"{pip}\nreconciler --version; command -v reconciler"
    )
