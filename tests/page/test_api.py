from ansible.parsing.vault import VaultLib, VaultSecret

from tests.page.scene import MARKUP, PASSWORD, api, serving
from tests.support.cli import documents, reconciler
from tests.support.objects import config_map, deployment
from tests.support.waiting import eventually


def test_an_app_with_its_objects_and_history(scene):
    app = scene.api(f"apps/{scene.base}")
    assert (app["revision"], app["subject"], app["cluster"]) == (scene.commit, MARKUP, "lab")
    (widget,) = (found for found in app["objects"] if found["kind"] == "Widget")
    assert widget["health"] == "degraded"
    assert widget["message"].endswith(f"{MARKUP} with (hidden)")
    assert app["history"][0]["counts"] == {"create": 4}
    assert scene.api(f"apps/{scene.shop}")["depends_on"] == [scene.base]
    assert scene.daemon.http("/api/apps/nothing")[0] == 404


def test_no_answer_has_a_secret(scene):
    paths = ["apps", "changes", "drift", "inventory", f"apps/{scene.base}", f"apps/{scene.gated}"]
    assert all(PASSWORD not in str(scene.api(path)) for path in paths)


def test_the_command_shown_approves_the_changes_shown(scene):
    (app,) = scene.api("changes")["apps"]
    (update,) = (change for change in app["changes"] if change["held_action"] == "update")
    assert update["diff"][-2:] == [["-", 'data.text: "before"'], ["+", f'data.text: "{MARKUP}"']]
    reconciler(*app["approve"].split()[1:], "-c", scene.folder / "config.yaml", expect=0)
    eventually(lambda: scene.api(f"apps/{scene.gated}")["state"] == "synced")
    assert scene.api("changes") == {"apps": []}


def test_the_inventory_is_searched_by_value_group_and_pair(scene):
    def found(query):
        return [host["name"] for host in scene.api(f"inventory?q={query}")["hosts"]]

    web = [f"web.{scene.namespace}.svc.lab"]
    assert eventually(lambda: found("app_shop")) == web
    assert found("WEB+clusterip") == found("port%3D80") == web
    assert found("web+port%3D81") == found("cluster_ip") == found("web&offset=1") == []
    assert scene.daemon.http("/api/inventory?limit=-1")[0] == 400


def test_a_dry_run_shows_what_is_pending_and_each_drift_once(app, kubectl, tmp_path):
    app.commit(config_map("a", key="git"))
    app.sync()
    kubectl("patch", "configmap/a", "-n", app.namespace, "-p", '{"data": {"key": "hand"}}')
    with serving(tmp_path, {}, *app.arguments("--dry-run", "--interval", "0.2s")) as daemon:
        eventually(lambda: api(daemon, "drift")["drift"])
        app.commit(config_map("a", key="git"), config_map("b"))
        eventually(lambda: api(daemon, "apps")["apps"][0]["pending"] == 2)
        shown = api(daemon, f"apps/{app.name}")
    assert (shown["state"], shown["approve"]) == ("pending", None)
    (drift,) = shown["drift"]
    assert (drift["drifted_by"], drift["repaired"]) == (["kubectl-patch"], False)


def test_messages_are_withheld_while_their_secrets_cannot_be_decrypted(app, tmp_path):
    (tmp_path / "password").write_text("open sesame")
    sealed = VaultLib().encrypt(documents(deployment("web")), VaultSecret(b"open sesame"))
    app.repo.commit({"app.yaml": sealed})
    app.sync("--vault-password-file", tmp_path / "password", wait=True)
    with serving(tmp_path, {}, *app.arguments("--dry-run")) as daemon:
        eventually(lambda: api(daemon, "apps")["apps"][0]["state"] == "failed")
        eventually(lambda: api(daemon, "apps")["apps"][0]["health"])
        (web,) = api(daemon, f"apps/{app.name}")["objects"]
    assert (web["health"], web["message"]) == ("healthy", "(hidden)")
