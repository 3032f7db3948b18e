"""`plan --against`, with no cluster anywhere."""

import json

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret

from tests.expand.definitions import git_repository, kustomization
from tests.support import charts
from tests.support.cli import documents, reconciler
from tests.support.objects import config_map, deployment, manifest, secret
from tests.support.openshift import PASSWORD, instruction, template
from tests.support.repo import Repo

CLAIM = manifest("v1", "PersistentVolumeClaim", "disk")
MARKER = "s3cr3t-marker"


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "repo")


@pytest.fixture
def against(tmp_path):
    def run(ref, *args, expect, output="json"):
        state = ("--state-dir", tmp_path / "state")
        return reconciler("plan", "--against", ref, *args, *state, "-o", output, expect=expect)

    return run


@pytest.fixture
def between(repo, against):
    """Commits the first files, then the second, and compares the two."""

    def run(before, after, *args, **options):
        for files in (before, after):
            repo.commit(files if isinstance(files, dict) else {"app.yaml": documents(*files)})
        return against("HEAD~1", repo.path, "-n", "shop", *args, **options)

    return run


def fields(ran):
    return {field["path"] for change in ran.app["changes"] for field in change["fields"]}


def test_every_format_shows_the_changes_and_no_secret(between, against, repo):
    before = [config_map("same"), config_map("old"), deployment("web"), secret("key", a=MARKER)]
    role = manifest("rbac.authorization.k8s.io/v1", "ClusterRole", "reader")
    after = [config_map("same"), role, deployment("web", replicas=3), secret("key", a=MARKER * 2)]
    after[0]["metadata"]["namespace"] = "shop"
    ran = between(before, after, expect=1)
    assert {(c["action"], c["namespace"], c["name"]) for c in ran.app["changes"]} == {
        ("create", "", "reader"),
        ("update", "shop", "web"),
        ("update", "shop", "key"),
        ("delete", "shop", "old"),
    }
    assert fields(ran) == {"spec.replicas", "data.a"}
    for output in ("text", "markdown"):
        text = against("HEAD~1", repo.path, "-n", "shop", expect=1, output=output).output
        assert "1 to create, 2 to update, 1 to delete, 1 unchanged" in text
        assert "data.a: (hidden) → (hidden)" in text
    assert against("HEAD", repo.path, expect=0).app["unchanged"] == 4


def test_a_shallow_checkout_with_a_config(repo, against, tmp_path):
    repo.commit({"a/x.yaml": documents(config_map("a"), config_map("mover"))})
    repo.git("switch", "-c", "topic")
    repo.commit(
        {"a/x.yaml": documents(config_map("a")), "b/x.yaml": documents(config_map("mover"))}
    )
    checkout = tmp_path / "checkout"
    repo.git("clone", "--depth=1", "--branch=topic", repo.url, checkout)
    apps = {name: {"repo": repo.url, "path": name, "namespace": "shop"} for name in "ab"}
    (tmp_path / "config.yaml").write_text(json.dumps({"apps": apps}))
    arguments = ("origin/main", "-c", tmp_path / "config.yaml", checkout)

    error = against(*arguments, expect=2).json["apps"][0]["errors"][0]
    repo.git("-C", checkout, *error.partition("Fetch it first: git ")[2].split())
    repo.path.rename(tmp_path / "out-of-reach")

    ran = against(*arguments, expect=1)
    assert ran.changes == {"create ConfigMap/mover"}
    assert "is moving to app b" in ran.json["apps"][0]["notes"][0]


def test_two_refs_of_a_remote(repo, against):
    repo.commit({"a.yaml": documents(config_map("a"))})
    repo.git("tag", "v1")
    repo.commit({"b.yaml": documents(config_map("b"))})
    assert against("main", repo.url, "--ref", "v1", expect=1).changes == {"delete ConfigMap/b"}


@pytest.mark.parametrize(
    ("leaving", "staying", "reason"),
    [
        ([CLAIM], [config_map("a")], "destroys its data"),
        ([config_map(f"c{n}") for n in range(11)], [config_map("a")], "11 objects would go"),
        ([config_map("a")], [], "no objects at all"),
    ],
)
def test_deletions_that_a_sync_would_hold(between, leaving, staying, reason):
    changes = between([*leaving, *staying], staying, expect=3).app["changes"]
    assert len(changes) == len(leaving)
    assert all(c["held_action"] == "delete" and reason in c["reason"] for c in changes)


def test_states_and_marks_count_as_in_a_sync(between):
    def marked(name, option, value, **data):
        return config_map(name, {f"reconciler.dev/{option}": value}, **data)

    before = [
        *(marked("kept", "prune", "false"), marked("needed", "state", "exists"), config_map("go")),
        *(marked("seed", "state", "once", a="1"), marked("loose", "ignore", "data.a", a="1")),
    ]
    after = [
        marked("go", "state", "absent"),
        *(marked("seed", "state", "once", a="2"), marked("loose", "ignore", "data.a", a="2")),
        instruction("Selection", "sweep", state="absent", resource="pods", all=True),
    ]
    ran = between(before, after, expect=1)
    assert ran.changes == {"delete ConfigMap/go", "create Selection/sweep"}
    assert "kept" in ran.app["notes"][0]
    assert "deletes the live objects" in ran.app["warnings"][0]


def test_generated_values_are_no_change_but_the_text_around_them_is(between):
    def bundle(host):
        hashed = config_map("hashed", {"reconciler.dev/append-hash": "true"}, key="${KEY}")
        urls = config_map("urls", same="db://${KEY}@one", moved=f"db://${{KEY}}@{host}")
        objects = [secret("key", key="${KEY}"), hashed, urls]
        return [template(objects, KEY=PASSWORD), instruction("Router", "edge")]

    ran = between(bundle("one"), bundle("two"), expect=1)
    assert ran.changes == {"update ConfigMap/urls"}
    assert fields(ran) == {"data.moved"}
    assert "db://" not in ran.output


def test_a_charts_random_values_are_no_change(between, render_tools):
    def chart(colour):
        key = charts.secret("key", "password: {{ randAlphaNum 20 }}")
        return charts.chart(key=key, look=charts.config_map("look", f"colour: {colour}"))

    assert between(chart("red"), chart("blue"), expect=1).changes == {"update ConfigMap/look"}


def test_generated_values_beside_a_chart_are_no_change(between, render_tools):
    def files(colour):
        bundle = [template([secret("key", key="${KEY}")], KEY=PASSWORD), instruction("Router", "r")]
        look = charts.config_map("look", f"colour: {colour}")
        return {"app.yaml": documents(*bundle)} | charts.chart(folder="chart/", look=look)

    ran = between(files("red"), files("blue"), expect=1)
    assert (ran.changes, ran.app["warnings"]) == ({"update ConfigMap/look"}, [])


def test_selections_with_no_name_are_told_apart(between):
    def sweep(resource):
        named = instruction("Selection", "", state="absent", resource=resource, all=True)
        return named | {"metadata": {}}

    ran = between([sweep("pods")], [sweep("secrets"), sweep("pods")], expect=1)
    assert [change["action"] for change in ran.app["changes"]] == ["create"]
    assert "deletes the live objects" in ran.app["warnings"][0]


def test_a_hook_does_not_hide_an_object_of_the_same_name(between, render_tools):
    def chart(colour):
        hook = charts.config_map("look", annotations="helm.sh/hook: pre-install")
        return charts.chart(a=charts.config_map("look", f"colour: {colour}"), b=hook)

    assert fields(between(chart("red"), chart("blue"), expect=1)) == {"data.colour"}


@pytest.mark.parametrize("renderer", ["helm", "jinja"])
def test_a_key_made_from_a_secret_stays_hidden(repo, against, tmp_path, render_tools, renderer):
    (tmp_path / "password").write_text("open sesame")
    name = ".Values.token" if renderer == "helm" else "token"
    text = charts.config_map("users", f"{{{{ {name} | upper }}}}: allowed")
    files = charts.chart(users=text) if renderer == "helm" else {"users.yaml.j2": text}
    for end in ("one", "two"):
        sealed = VaultLib().encrypt(f"token: {MARKER}-{end}", VaultSecret(b"open sesame"))
        repo.commit(files | {"v.yaml": sealed})
    app = {"repo": str(repo.path), "vault_password_file": "password"}
    app |= {"vars_files": ["v.yaml"], "helm": {"values_files": ["v.yaml"]}}
    (tmp_path / "config.yaml").write_text(json.dumps({"apps": {"shop": app}}))
    ran = against("HEAD~1", "-c", tmp_path / "config.yaml", expect=1)
    assert ran.changes == {"update ConfigMap/users"}
    assert MARKER not in ran.output.lower()


def test_child_apps_are_compared_too(repo, against, render_tools):
    def definitions(*names):
        return {"top/all.yaml": documents(git_repository(repo.url), *map(kustomization, names))}

    def child(name, **data):
        return {f"{name}/app.yaml": documents(config_map(name, **data))}

    repo.commit(definitions("stays", "goes") | child("stays", a="1") | child("goes"))
    repo.git("tag", "v1")
    repo.commit(definitions("stays", "comes") | child("stays", a="2") | child("comes"))
    for source in ([repo.path], [repo.url, "--ref", "main"]):
        ran = against("v1", *source, "--path", "top", "--expand", "flux", expect=3)
        assert ran.changes == {
            "update ConfigMap/stays",
            "create ConfigMap/comes",
            "held ConfigMap/goes",
        }


def test_a_removed_child_keeps_what_a_sync_would_keep(against, repo):
    source = git_repository(repo.url)
    top = [source, kustomization("keeps", prune=False), kustomization("goes")]
    files = {f"{name}/a.yaml": documents(config_map(name)) for name in ("below", "goes")}
    files["keeps/a.yaml"] = documents(kustomization("below"))
    repo.commit({"top/a.yaml": documents(*top), **files})
    repo.commit({"top/a.yaml": documents(source)})
    ran = against("HEAD~1", repo.path, "--path", "top", "--expand", "flux", expect=3)
    assert ran.changes == {"held ConfigMap/goes"}


def test_a_value_that_was_encrypted_stays_hidden(between, tmp_path):
    (tmp_path / "password").write_text("open sesame")
    sealed = VaultLib().encrypt(documents(config_map("a", k=MARKER)), VaultSecret(b"open sesame"))
    password = ("--vault-password-file", tmp_path / "password")
    ran = between({"app.yaml": sealed}, [config_map("a", k="plain")], *password, expect=1)
    assert fields(ran) == {"data.k"}
    assert MARKER not in ran.output


def test_errors_say_which_side_and_why(between, against, repo, tmp_path):
    broken = between({"app.yaml": "kind: ["}, [config_map("a")], expect=2)
    assert "in the revision to compare against" in broken.output
    assert "no branch, tag or commit '--all'" in against("--all", repo.path, expect=2).output
    assert "--against is empty" in against("", repo.url, expect=2).output
    (tmp_path / "plain").mkdir()
    assert "not in a Git repo" in against("main", tmp_path / "plain", expect=2).output
