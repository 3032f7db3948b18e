"""The manual's commands, typed as they are written."""

import json
import re
import shutil
import textwrap

from reconciler.sandbox import tools
from tests.docs.manual import commands, runnable, runs
from tests.docs.reader import SHOP, WEB
from tests.support.cluster import Kubectl
from tests.support.objects import config_map, deployment, manifest, service
from tests.support.paths import ROOT
from tests.support.programs import AGE
from tests.support.rendering import write
from tests.support.waiting import eventually

SIMULATE = "sandbox.reconciler.dev/simulate"


@runs(text="README.md: reconciler plan")
def test_the_first_commands(reader, text):
    plan, sync, run = commands(text)
    shutil.copytree(ROOT / "manifests-example", reader.shop.path / "manifests-example")
    reader.publish({"deploy/web.yaml": WEB})
    reader.check_out()

    assert "create Deployment shop/web" in reader.type(f"{plan}\n{sync}", [1, 0])
    assert "app_shop" in (reader.home / "inventory.yaml").read_text()
    with reader.daemon(run) as daemon:
        assert daemon.http("/")[0] == 200


@runs(text="commands.md: --cluster prod", config="config.md: depends_on")
def test_where_the_apps_come_from(reader, text, config, prod):
    plan, sync, configured = commands(text)
    reader.publish({"deploy/prod/web.yaml": WEB})
    reader.publish({"a.yaml": config_map("platform")}, "platform")
    reader.check_out()
    reader.configure(config)

    reader.type(f"{plan}\n{sync}", [1, 0])
    assert reader.live("deployments/web")
    reader.empty_the_cluster()
    reader.reconciler("sync -c config.yaml --app platform")
    reader.type(configured)
    assert reader.live("deployments/web")


@runs(text="install.md: $ reconciler init")
def test_a_first_config(reader, text):
    reader.publish({"deploy/web.yaml": WEB})

    assert "created Deployment shop/web" in reader.type(text, [0, 0, 1, 0])


@runs(text="install.md: kubectl apply -k")
def test_installing_in_the_cluster(reader, text):
    shutil.copytree(ROOT / "deploy", reader.home / "deploy")
    write(reader.home, {"git-token": "token"})

    reader.type(runnable(commands(text)))

    pod = reader.live("deployments/reconciler", "reconciler-system")["spec"]["template"]["spec"]
    (name,) = [volume["secret"]["secretName"] for volume in pod["volumes"] if "secret" in volume]
    assert "git-token" in reader.live(f"secrets/{name}", "reconciler-system")["data"]


@runs(text="install.md: reconciler schema")
def test_schemas(reader, text):
    reader.type(text)

    assert ["$schema" in json.loads(f.read_text()) for f in reader.home.glob("*.json")] == [
        True
    ] * 2


@runs(text="health.md: | reconciler health")
def test_health(reader, text):
    claim = manifest("v1", "PersistentVolumeClaim", "data", {SIMULATE: "pending"})
    claim["spec"] = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1G"}}}
    stuck = deployment("web", image="missing", progressDeadlineSeconds=1)
    Kubectl(reader.sandbox).apply(stuck, claim, namespace="shop")
    eventually(lambda: "Exceeded" in str(reader.live("deployments/web")["status"]))

    printed = reader.type(text)

    assert re.sub(r'"web-\w+"', "", text).endswith(re.sub(r'"web-\w+"', "", printed))


@runs(text="inventory.md: ansible -i", config="inventory.md: group_names")
def test_the_inventory(reader, text, config):
    labelled = service("web")
    labelled["metadata"]["labels"] = {"app": "web"}
    reader.publish({"web.yaml": [WEB, labelled]})
    reader.configure(SHOP + config)
    reader.reconciler("sync")
    # No container runs, so there is none to ping.
    reader.stand_ins["-m ping"] = "-m ping --list-hosts"
    reader.env["LC_ALL"] = "C.UTF-8"

    listings = reader.type(text).split("  hosts (")[1:]

    assert "app_shop" in (reader.home / "inventory.yaml").read_text()
    assert len(listings) == 2
    for listing in listings:
        assert {host.partition("_")[2][:9] for host in listing.split()[1:]} == {"main.shop"}


@runs(text="kustomize-helm.md: overlays/prod")
def test_kustomize(reader, text):
    base = {"base/web.yaml": WEB, "base/kustomization.yaml": "resources: [web.yaml]"}
    overlay = "resources: [../../base]\nnamespace: shop"
    reader.publish({**base, "overlays/prod/kustomization.yaml": overlay})

    reader.type(text)

    assert reader.live("deployments/web")


@runs(pause="operating.md: reconciler pause", rollback="operating.md: reconciler rollback")
def test_orders(reader, pause, rollback):
    def synced(expect=0):
        reader.reconciler("sync", expect)
        return reader.live("configmaps/a")["data"]["key"]

    reader.configure(SHOP)
    reader.publish({"a.yaml": config_map("a", key="old")})
    synced()
    reader.publish({"a.yaml": config_map("a", key="new")})
    for text, code in ((pause, 3), (rollback, 0)):
        order, resume = commands(text)
        reader.type(order)
        assert synced(code) == "old"
        reader.type(resume)
        assert synced() == "new"


@runs(approve="safety.md: reconciler approve", show="record.md: zlib")
def test_an_approval_and_the_record(reader, approve, show):
    reader.configure(SHOP)
    commit = reader.publish({"a.yaml": config_map("a")})
    reader.reconciler("sync")
    assert commit in json.loads(reader.type(show)).values()
    reader.shop.commit({"a.yaml": None})
    held = reader.reconciler("sync -o json", expect=3).app["approval_id"]

    reader.type(re.sub(r"(?<=--id )\w+", held, approve))

    assert reader.reconciler("sync -o json").changes == {"delete ConfigMap/a"}


@runs(text="states.md: reconciler stop")
def test_get_delete_and_stop(reader, text):
    write(reader.home, {"old/deeper/a.yaml": config_map("a")})
    Kubectl(reader.sandbox).apply(WEB, config_map("a"), namespace="default")
    Kubectl(reader.sandbox).apply(WEB, namespace="staging")

    reader.type(text)

    assert not reader.live("configmaps/a", "default")
    assert reader.live("deployments/web", "staging")["spec"]["replicas"] == 0


@runs(text="manifests-example/README.md: age-keygen")
def test_encrypting_the_example_app(reader, text):
    shutil.copytree(ROOT / "manifests-example", reader.home / "manifests-example")
    reader.env["PATH"] += f":{tools.install(AGE)}"

    assert "(hidden)" in reader.type(text)
    assert "ENC[" in (reader.home / "shop/cache.env").read_text()


@runs(text="sandbox.md: sandbox up")
def test_a_sandbox_from_the_shell(reader, text):
    # A cache of its own, since the default sandbox lives there and a developer's may be up.
    write(reader.home, {"manifests/a.yaml": config_map("a")})
    (reader.home / "tools").symlink_to(tools.cache_directory() / "tools")
    reader.env |= {"RECONCILER_CACHE_DIR": str(reader.home), "KUBECONFIG": "none"}

    assert "created ConfigMap default/a" in reader.type(text)


@runs(text="sandbox.md: with Sandbox")
def test_a_sandbox_from_python(text, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    exec(text, {})

    assert "kubeconfig https://127.0.0.1:" in capsys.readouterr().out


@runs(text="validation.md: web.yaml:9")
def test_what_validate_prints(reader, text):
    faulty = """\
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: web
          namespace: shop
          labels:
            app: web
        spec:
          replica: 2
          template:
            spec:
              containers:
                - name: web
                  env:
                    - name: PORT
                      value: 80
    """
    write(reader.home, {"web.yaml": textwrap.dedent(faulty)})

    printed = reader.reconciler("validate web.yaml", expect=2).output

    assert [line for line in text.splitlines() if line not in printed] == [], printed
