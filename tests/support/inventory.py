"""Objects for inventory tests, and the real Ansible as their judge."""

import base64
import json
import os
import re
import subprocess
import sys
from pathlib import Path

PROGRAMS = Path(sys.executable).parent
# Set it to another environment's bin folder to try another ansible-core.
ANSIBLE = Path(os.environ.get("ANSIBLE_BIN", PROGRAMS))


def pod(name, containers=("main",), spec=None, **metadata):
    listed = [{"name": container, "image": "web:1"} for container in containers]
    body = {"metadata": {"name": name, **metadata}, "spec": {"containers": listed, **(spec or {})}}
    return {"apiVersion": "v1", "kind": "Pod", **body}


def service(name, metadata=None, **spec):
    body = {"metadata": {"name": name, **(metadata or {})}, "spec": spec}
    return {"apiVersion": "v1", "kind": "Service", **body}


def route(name, **spec):
    body = {"metadata": {"name": name}, "spec": spec}
    return {"apiVersion": "route.openshift.io/v1", "kind": "Route", **body}


def ansible(program, *arguments, home, **variables):
    """The program's output. Any warning fails the test."""
    environment = {
        **os.environ,
        "ANSIBLE_HOME": str(home),
        "ANSIBLE_INVENTORY_UNPARSED_FAILED": "true",
        "PYTHONWARNINGS": "ignore",  # Ansible's own use of its libraries.
        "LC_ALL": "C.UTF-8",
        **variables,
    }
    done = subprocess.run(
        [ANSIBLE / program, *arguments],
        env=environment,
        input="",
        capture_output=True,
        encoding="utf-8",
        timeout=120,
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
    return done.stdout


def seen_by_a_playbook(inventory, folder, expression, **variables):
    """What a task gets for a Jinja expression, which may use `hostvars` and `groups`."""
    task = {"debug": {"msg": "{{ (" + expression + ") | to_json | b64encode }}"}}
    (folder / "play.yaml").write_text(
        json.dumps([{"hosts": "all", "gather_facts": False, "tasks": [task | {"run_once": True}]}])
    )
    arguments = ("-i", inventory, "-e", "ansible_connection=local", folder / "play.yaml")
    output = ansible("ansible-playbook", *arguments, home=folder, **variables)
    return json.loads(base64.b64decode(re.search(r'"msg": "(.*)"', output)[1]))
