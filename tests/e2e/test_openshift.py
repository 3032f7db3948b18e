"""Templates and Routers through the command line, against the real API server."""

import base64
import shutil

import pytest

from reconciler.render.openshift.recovery import secret_text
from tests.support.cli import App, documents, reconciler
from tests.support.openshift import PASSWORD, certificate, config_map, instruction, secret, template
from tests.support.paths import CORPUS, needs_corpus

OLD = "dummyDummy012345"
DATABASE = [
    secret("db", password="${P}"),
    config_map("client", {"url": "db://shop:${P}@db", "colour": "${COLOUR}"}),
]


@pytest.fixture
def app(tmp_path, sandbox, namespace):
    return App(tmp_path, sandbox.kubeconfig, namespace)


@pytest.fixture
def live(kubectl, namespace):
    return lambda name: kubectl.json("get", name, "-n", namespace)


def assert_idle(app, audit):
    """Also on a machine that has never seen the app."""
    shutil.rmtree(app.state_dir, ignore_errors=True)
    audit.mark()
    assert not app.sync().changes
    assert not audit.writes()
    assert not app.plan(expect=0).changes


def assert_hidden(value, *runs):
    for form in (value, base64.b64encode(value.encode()).decode()):
        assert not any(form in ran.output for ran in runs)


def test_generated_values_are_made_once(app, live, audit):
    objects = [*DATABASE, config_map("run-${ID}", {})]
    source = template(objects, P=PASSWORD, ID={"from": "[a-z]{10}"}, COLOUR="red")
    app.commit(source)
    created = app.sync()
    assert len(created.changes) == 3
    password = secret_text(live("secret/db"), "password")
    assert_idle(app, audit)

    app.repo.commit({"app.yaml": None, "db/t.yaml": documents(source), "db/t.env": "COLOUR=blue"})
    planned, changed = app.plan(expect=1), app.sync()
    assert changed.changes == {"update ConfigMap/client"}
    assert live("configmap/client")["data"] == {"url": f"db://shop:{password}@db", "colour": "blue"}
    assert_hidden(password, created, planned, changed)


def test_adoption_keeps_the_password_in_use(app, live, kubectl, audit):
    kubectl.apply(secret("db", password=OLD), namespace=app.namespace)
    app.commit(template(DATABASE, P=PASSWORD, COLOUR="red"))
    assert_hidden(OLD, app.plan(expect=1), app.sync())
    assert live("configmap/client")["data"]["url"] == f"db://shop:{OLD}@db"
    assert_idle(app, audit)

    # From now on the store is the source, and not the objects.
    kubectl("delete", "secret/db", "configmap/client", "-n", app.namespace)
    app.sync()
    assert secret_text(live("secret/db"), "password") == OLD


def test_adoption_finds_the_password_behind_a_hashed_name(app, kubectl):
    kubectl.apply(secret("db-production", password="another"), namespace=app.namespace)
    create = ("create", "secret", "generic", "db", f"--from-literal=password={OLD}")
    kubectl(*create, "--append-hash", "-n", app.namespace)
    source = template([secret("db", password="${P}")], P=PASSWORD)
    source["metadata"]["annotations"] = {"reconciler.dev/append-hash": "true"}
    app.commit(source)
    app.sync()
    found = kubectl.json("get", "secrets", "-l", "reconciler.dev/app", "-n", app.namespace)
    assert [secret_text(each, "password") for each in found["items"]] == [OLD]


def test_adoption_that_would_rotate_writes_nothing(app, kubectl, audit):
    kubectl.apply(config_map("client", {"url": f"old://{OLD}"}), namespace=app.namespace)
    app.commit(template(DATABASE, P=PASSWORD, COLOUR="red"))
    refused = app.sync(expect=2)
    assert "Give P the value that is in use" in refused.output
    assert_hidden(OLD, refused)
    assert "secret/db" not in kubectl("get", "secrets", "-o", "name", "-n", app.namespace)


@needs_corpus
def test_published_template_is_idle_after_one_pass(app, audit):
    source = CORPUS / "templates/legacy-nodejs-postgresql-example.json"
    app.repo.commit({"shop.json": source.read_text()})
    assert len(app.sync().changes) == 8
    assert_idle(app, audit)


@pytest.mark.parametrize("workload", ["Deployment", "DeploymentConfig"])
def test_life_of_a_router(app, live, kubectl, audit, workload):
    name = app.namespace  # Its role binding belongs to no namespace.
    spec = {"workload": workload, "certFile": "tls.crt", "keyFile": "tls.key"}

    def commit(files=(), **more):
        router = documents(instruction("Router", name, **spec, **more))
        app.repo.commit({"router.yaml": router, **dict(files)})

    cert, key = certificate()
    commit({"tls.crt": cert, "tls.key": key})
    created = app.sync()
    parts = {change.removeprefix("create ") for change in created.changes}
    assert parts == {
        f"{workload}/{name}",
        f"Service/{name}",
        f"Secret/{name}-certs",
        f"Secret/{name}-credentials",
        "ServiceAccount/router",
        f"ClusterRoleBinding/router-{name}-role",
    }
    password = secret_text(live(f"secret/{name}-credentials"), "stats-password")
    assert_idle(app, audit)
    (status,) = app.operate("status", "-o", "json").json["apps"]
    assert {f"{each['kind']}/{each['name']}" for each in status["objects"]} == parts

    edits = [{"action": "put", "key": "spec.minReadySeconds", "value": 7}]
    commit(edits=edits)
    assert app.sync().changes == {f"update {workload}/{name}"}
    before = live(f"{workload}/{name}")["spec"]
    assert before["minReadySeconds"] == 7

    new_cert, new_key = certificate()
    commit({"tls.crt": new_cert, "tls.key": new_key}, edits=edits)
    planned, renewed = app.plan(expect=1), app.sync()
    assert renewed.changes == {f"update {workload}/{name}", f"update Secret/{name}-certs"}
    assert secret_text(live(f"secret/{name}-certs"), "tls.crt") == new_cert + new_key
    assert live(f"{workload}/{name}")["spec"]["template"] != before["template"]
    assert secret_text(live(f"secret/{name}-credentials"), "stats-password") == password
    for value in (password, key.splitlines()[2], new_key.splitlines()[2], new_key):
        assert_hidden(value, created, planned, renewed)

    commit({"tls.crt": None, "tls.key": None}, state="absent")
    assert app.sync(wait=True).changes == {f"delete {part}" for part in parts}
    assert not kubectl("get", *parts, "--ignore-not-found", "-n", app.namespace)
    assert_idle(app, audit)


def test_adopting_a_router_moves_its_password_into_a_secret(app, live, kubectl):
    name, labels = app.namespace, {"router": app.namespace}
    variables = [{"name": "STATS_PASSWORD", "value": OLD}]
    pod = {"containers": [{"name": "router", "image": "old:1", "env": variables}]}
    old = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}}
    old["spec"] = {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }
    kubectl("create", "-f", "-", "-n", app.namespace, input=documents(old))
    app.commit(instruction("Router", name))
    assert_hidden(OLD, app.plan(expect=1), app.sync())
    assert secret_text(live(f"secret/{name}-credentials"), "stats-password") == OLD
    assert OLD not in str(live(f"deployment/{name}")["spec"])
    assert not app.sync().changes


def test_validate_hides_a_secret_that_became_a_key(tmp_path):
    broken = config_map("c", {}) | {"${P}": 1}
    (tmp_path / "t.yaml").write_text(documents(template([broken], P={"from": "dummy[a-z]{9}"})))
    ran = reconciler("validate", tmp_path, "--state-dir", tmp_path / ".state", expect=2)
    assert "(hidden): unknown field" in ran.output
    assert "dummy" not in ran.output
