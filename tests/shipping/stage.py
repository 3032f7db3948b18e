"""What the image and the unit are both given: a repo that needs every program that they ship."""

import json
import os
import shutil
import socket
import subprocess
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support import charts
from tests.support.age import Age
from tests.support.cli import documents
from tests.support.git_servers import ssh_server
from tests.support.objects import config_map, deployment, secret
from tests.support.paths import ROOT
from tests.support.repo import Repo
from tests.support.waiting import eventually

SCRATCH = Path(os.environ["SHIPPING_DIR"])
BASE = SCRATCH / "base"
NSPAWN = ["systemd-nspawn", "--quiet", "--register=no", "--keep-unit", "--console=pipe"]
# pip and py-rattler bring their own list of authorities unless told of the system's.
TRUST = dict.fromkeys(("SSL_CERT_FILE", "PIP_CERT"), "/etc/ssl/certs/ca-certificates.crt")


def run(*command, check=True, timeout=1500, **options):
    done = subprocess.run(
        [*map(str, command)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=timeout,
        **options,
    )
    assert not (check and done.returncode), f"{command}\n{done.stdout[-6000:]}"
    return done.stdout.strip()


def copy_checkout(target):
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, target / name)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def answers(port, path):
    with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}{path}", timeout=5):
        return True
    return False


@contextmanager
def container(arguments, log):
    """Yields systemd-nspawn's process, and the id of the container's first."""
    with log.open("w") as output:
        process = subprocess.Popen(
            [*NSPAWN, *map(str, arguments)], stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )

    def first():
        assert process.poll() is None, log.read_text()
        for pid in run("pgrep", "--parent", process.pid, check=False).split():
            with suppress(OSError):
                if Path(f"/proc/{pid}/comm").read_text().strip() in ("systemd", "tini"):
                    return int(pid)
        return None

    try:
        yield process, eventually(first)
    finally:
        process.terminate()
        try:
            process.wait(60)
        finally:
            process.kill()
            print(log.read_text()[-6000:])


class Site:
    """Served over ssh on loopback, with signed commits."""

    def __init__(self, folder, ssh, kubectl):
        self.kubectl, self.namespace, self.ssh = kubectl, kubectl.new_namespace(), ssh
        self.age = Age(folder / "age")
        self.repo = Repo(folder / "repo")
        self.repo.git("config", "gpg.format", "ssh")
        self.repo.git("config", "user.signingKey", ssh.key)
        self.repo.git("config", "commit.gpgSign", "true")
        self.signers = "* " + run("ssh-keygen", "-y", "-f", ssh.key) + "\n"
        encrypted = self.age.encrypt(
            json.dumps(secret("sops", key="plain")), "--encrypted-regex", "^stringData$"
        )
        self.repo.commit(
            {
                "web.yaml": documents(deployment("web")),
                "sops.yaml": encrypted,
                "jinja.yaml.j2": charts.config_map("jinja", "key: '{{ 6 * 7 }}'"),
                "overlay/kustomization.yaml": "namePrefix: kust\nresources: [map.yaml]\n",
                "overlay/map.yaml": documents(config_map("omize", key="built")),
                **charts.chart(
                    folder="chart/", a=charts.config_map("helm", "key: {{ upper `a` }}")
                ),
            }
        )

    def config(self, keys, port):
        """`keys` is the start of the names of the files in `secrets`. `public` lies beside it."""
        git = {
            "ssh_key_file": f"{keys}ssh-key",
            "known_hosts_file": "known_hosts",
            "allowed_signers_file": "signers",
        }
        app = {
            "repo": f"{self.ssh.url}{self.repo.path}",
            "git": git,
            "namespace": self.namespace,
            "sops_age_key_file": f"{keys}age-key",
        }
        return {"interval": "1h", "listen": f"127.0.0.1:{port}", "apps": {self.namespace: app}}

    @property
    def secrets(self):
        return {"ssh-key": self.ssh.key.read_text(), "age-key": self.age.key}

    @property
    def public(self):
        return {"known_hosts": self.ssh.known_hosts.read_text(), "signers": self.signers}

    def value(self, name):
        where = ("-n", self.namespace, "-o", "jsonpath={.data.key}")
        return self.kubectl("get", name, *where, check=False)

    def wait_until_deployed(self):
        wanted = {"cm/jinja": "42", "cm/kustomize": "built", "cm/helm": "A"}
        wanted["secret/sops"] = "cGxhaW4="
        eventually(lambda: {name: self.value(name) for name in wanted} == wanted, 120)

    def commit(self, name):
        self.repo.commit({f"{name}.yaml": documents(config_map(name))})


@contextmanager
def serving_site(folder, kubectl):
    with ssh_server(folder) as ssh:
        yield Site(folder, ssh, kubectl)
