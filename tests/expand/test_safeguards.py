"""What holds an app back in Flux or Argo CD holds it back here, and nothing widens it."""

import json

from tests.expand import definitions as d
from tests.support import charts
from tests.support.cli import reconciler
from tests.support.objects import config_map, secret

ALWAYS = {"schedule": "* * * * *", "duration": "1h"}
HARDLY_EVER = {"schedule": "0 0 29 2 *", "duration": "1s"}


def project(name, namespace="*", **spec):
    destinations = [{"server": "*", "namespace": namespace}]
    return d.argo("AppProject", name, **{"sourceRepos": ["*"], **spec}, destinations=destinations)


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


def test_a_chart_looks_up_nothing_outside_its_project(family, kubectl):
    home, other = family.namespace, f"{family.namespace}-other"
    kubectl("create", "namespace", other)
    for namespace in (home, other):
        kubectl.apply(secret("login", password="hunter22"), namespace=namespace)
    asked = {
        "own": f'"Secret" "{home}" "login"',
        "others": f'"Secret" "{other}" "login"',
        "listed": f'"Secret" "{other}" ""',
        "namespace": f'"Namespace" "{home}" "{other}"',
    }
    data = "\n".join(f'{k}: "{{{{ not (empty (lookup "v1" {v})) }}}}"' for k, v in asked.items())
    application = d.application("shop", family.url, home, project="team")
    chart = charts.chart(folder="shop/", a=charts.config_map("seen", data))
    family.commit({"root/a.yaml": [project("team", home), application], **chart})
    family.sync()
    seen = kubectl.json("get", "configmap", "seen", "-n", home)["data"]
    assert seen == dict.fromkeys(asked, "false") | {"own": "true"}


def test_a_project_with_an_empty_list_of_kinds_allows_none(family):
    application = d.application("shop", family.url, family.namespace, project="team")
    closed = project("team", namespaceResourceWhitelist=[])
    family.commit({"root/a.yaml": [closed, application], "shop/a.yaml": [config_map("a")]})
    assert "is not allowed by the project team" in family.plan(expect=2).output


def test_a_definition_that_its_parent_would_not_apply_changes_nothing(family):
    def marked(name, mark, value):
        definition = d.kustomization(name)
        definition["metadata"]["annotations"] = {f"kustomize.toolkit.fluxcd.io/{mark}": value}
        return definition

    skip = {"argocd.argoproj.io/hook": "Skip"}
    files = {f"{name}/a.yaml": [config_map(name)] for name in ("off", "skip", "once", "on")}
    root = [
        marked("off", "reconcile", "disabled"),
        marked("once", "ssa", "IfNotPresent"),
        d.application("skip", family.url, family.namespace, annotations=skip),
        d.kustomization("on"),
    ]
    family.commit({"root/a.yaml": root, **files})
    ran = family.plan(expect=2)
    assert ran.changes == {"create ConfigMap/on"}
    assert "IfNotPresent on a definition is not supported" in ran.output


def test_crd_policies(family):
    group = f"{family.namespace}.example.test"
    policies = {
        "usual": {},
        "skipped": {"install": {"crds": "Skip"}},
        "replaced": {"install": {"crds": "Skip"}, "upgrade": {"crds": "CreateReplace"}},
    }

    def commit(edition):
        files = {"root/a.yaml": [d.helm_release(n, n, **spec) for n, spec in policies.items()]}
        for name in policies:
            crd = json.loads(d.crd(group, name.title(), f"{name}s", "Namespaced"))
            crd["metadata"]["labels"] = {"edition": edition}
            files |= charts.chart(folder=f"{name}/", a=charts.config_map(name))
            files[f"{name}/crds/a.yaml"] = json.dumps(crd)
        family.commit(files)

    commit("first")
    made = {change for change in family.sync().changes if group in change}
    assert made == {f"create CustomResourceDefinition/{n}s.{group}" for n in ("usual", "replaced")}
    commit("second")
    assert family.sync().changes == {f"update CustomResourceDefinition/replaceds.{group}"}


def test_an_exclusion_is_not_lost_to_a_definition_of_the_apps_own_path(offline, tmp_path):
    offline.commit({"root/a.yaml": [d.kustomization("root")], "root/b.yaml": [config_map("b")]})
    assert offline.objects().keys() == {"ConfigMap/b"}
    config = tmp_path / "config.yaml"
    app = {"repo": offline.url, "path": "root", "expand": ["flux"], "exclude": "b.yaml"}
    config.write_text(json.dumps({"apps": {"fleet": app}}))
    ran = reconciler("render", "-c", config, "--state-dir", offline.app.state_dir, expect=2)
    assert "`exclude` would have no effect" in ran.stderr


def test_a_projects_sources_bind_the_apps_below(offline):
    url, other = offline.url, "https://git.example.test/team/private.git"
    below = [
        d.application("same", url, "team", "plain"),
        d.application("argo", other, "team", "plain"),
        d.git_repository(other),
        d.kustomization("flux", "plain"),
    ]
    team = d.application("team", url, "team", project="team")
    offline.commit(
        {
            "root/a.yaml": [project("team", sourceRepos=[url]), team],
            "team/a.yaml": below,
            "plain/a.yaml": [config_map("a")],
        }
    )
    ran = offline.render("--override-source", f"{other}={offline.repo.path}", expect=2)
    assert ran.stderr.count("the project team does not allow its source") == 2
    assert "team/same" not in ran.stderr


def test_a_health_check_of_another_apps_object_is_pointed_out(family):
    checks = [{"kind": "ConfigMap", "name": "own"}, {"kind": "Deployment", "name": "elsewhere"}]
    definitions = [d.git_repository(family.url), d.kustomization("web", healthChecks=checks)]
    family.commit({"root/a.yaml": definitions, "web/a.yaml": [config_map("own")]})

    (warning,) = d.child(family.plan(), "web")["warnings"]

    assert "healthChecks names Deployment elsewhere" in warning
