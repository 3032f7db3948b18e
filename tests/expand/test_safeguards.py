"""What holds an app back in Flux or Argo CD holds it back here, and nothing widens it."""

import json

from tests.expand import definitions as d
from tests.support.cli import reconciler
from tests.support.objects import config_map

ALWAYS = {"schedule": "* * * * *", "duration": "1h"}
HARDLY_EVER = {"schedule": "0 0 29 2 *", "duration": "1s"}


def project(name, namespace="*", **spec):
    destinations = [{"server": "*", "namespace": namespace}]
    return d.argo("AppProject", name, sourceRepos=["*"], destinations=destinations, **spec)


def test_a_window_binds_the_apps_below_and_opens_no_other(family, tmp_path):
    url, home = family.url, family.namespace

    def windowed(name, window):
        windows = [{**window, "kind": "allow", "applications": [name]}]
        return [project(name, syncWindows=windows), d.application(name, url, home, project=name)]

    family.commit(
        {
            "root/a.yaml": [*windowed("open", ALWAYS), *windowed("shut", HARDLY_EVER)],
            "open/a.yaml": [config_map("open")],
            "shut/a.yaml": [d.application("below", url, home)],
            "below/a.yaml": [config_map("below")],
        }
    )
    assert family.plan().changes == {"create ConfigMap/open", "held ConfigMap/below"}

    config = tmp_path / "config.yaml"
    app = {"repo": url, "path": "root", "namespace": home, "expand": ["argocd"]}
    config.write_text(json.dumps({"apps": {family.app.name: {**app, "windows": [HARDLY_EVER]}}}))
    where = ("--kubeconfig", family.app.kubeconfig, "--state-dir", family.app.state_dir)
    ran = reconciler("plan", "-c", config, *where, "-o", "json", expect=None)
    assert ran.changes == {"held ConfigMap/open", "held ConfigMap/below"}
