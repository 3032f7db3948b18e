"""The manual's configs, each given the repos and keys that it names."""

import shutil
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from tests.docs.manual import runs
from tests.docs.reader import WEB
from tests.expand import definitions
from tests.support import charts, git_servers
from tests.support.age import Age
from tests.support.objects import config_map, manifest
from tests.support.rendering import write


def sync(reader, config):
    reader.configure(config)
    return reader.reconciler("sync -o json").changes


@runs(config="clusters.md: api_key_file")
def test_clusters(reader, config, prod):
    reader.stand_ins["https://edge.example.com:6443"] = reader.sandbox.url
    keys = {"edge-token": reader.sandbox.token, "edge-ca.pem": reader.sandbox.ca_file.read_text()}
    write(reader.home, keys)
    reader.publish({"a.yaml": config_map("a")})
    apps = """apps:
      shop: {repo: 'https://example.com/shop.git', cluster: edge, namespace: shop}
      other: {repo: 'https://example.com/shop.git', cluster: prod}
    """

    sync(reader, config + apps)

    assert reader.live("secrets/reconciler.shop") and reader.live("configmaps/a", "default")


@runs(config="edits.md: curr_value")
def test_edits(reader, config):
    reader.publish({"web.yaml": WEB})

    sync(reader, config)

    spec = reader.live("deployments/web", "default")["spec"]
    assert spec["replicas"] == 3
    assert spec["template"]["spec"]["containers"][0]["env"][0]["value"] == "debug"


@runs(config="from-argocd.md: expand:")
def test_expanding_argo_cd(reader, config):
    web = definitions.application("web", reader.repo("fleet").url, "shop")
    reader.publish({"apps/web.yaml": web, "web/a.yaml": config_map("a")}, "fleet")

    assert sync(reader, config) == {"create ConfigMap/a"}


@runs(config="from-flux.md: expand:")
def test_expanding_flux(reader, config):
    source = definitions.git_repository(reader.repo("fleet").url)
    web = definitions.kustomization("web", targetNamespace="shop")
    files = {"clusters/production/web.yaml": [source, web], "web/a.yaml": config_map("a")}
    reader.publish(files, "fleet")

    assert sync(reader, config) == {"create ConfigMap/a"}


@runs(config="health.md: kind: Database")
def test_health_rules(reader, config):
    def database(name, asleep=False, copies=2, phase="Running"):
        status = {
            "conditions": [{"type": "Up", "status": "True"}],
            "copies": copies,
            "phase": phase,
        }
        spec = {"copies": 2, "asleep": asleep}
        return manifest("example.com/v1", "Database", name, spec=spec, status=status)

    databases = [
        database("healthy"),
        database("progressing", copies=1),
        database("degraded", phase="Broken"),
        database("suspended", asleep=True),
    ]
    write(reader.home, {"live.yaml": databases})
    reader.configure(config)

    verdicts = reader.reconciler("health live.yaml -o json").json

    assert [v["health"] for v in verdicts] == [d["metadata"]["name"] for d in databases]
    assert verdicts[1]["message"] == "copies: 1"


@runs(config="install.md: ssh_key_file")
def test_credentials_from_systemd(reader, config, tmp_path):
    age = Age(tmp_path / "age")
    sealed = age.encrypt(charts.secret("a", "key: value"), "--encrypted-regex", "^stringData$")
    reader.publish({"a.yaml": sealed})
    with git_servers.ssh_server(tmp_path) as ssh:
        reader.stand_ins["ssh://git@example.com"] = f"{ssh.url}{reader.shop.path.parent}"
        shutil.copy(ssh.key, reader.home / "reconciler.ssh-key")
        shutil.copy(ssh.known_hosts, reader.home / "known_hosts")
        shutil.copy(age.file, reader.home / "reconciler.age-key")

        assert sync(reader, config) == {"create Secret/a"}


@runs(config="sources.md: token_file")
def test_a_private_repo(reader, config, tmp_path):
    reader.publish({"a.yaml": config_map("a")})
    ca = git_servers.write_certificate(tmp_path)
    write(reader.home, {"shop-token": git_servers.TOKEN, "company-ca.pem": ca.read_text()})
    with git_servers.https_server(reader.shop.path.parent, ca) as site:
        reader.stand_ins["https://example.com"] = site.url

        assert sync(reader, config) == {"create ConfigMap/a"}


@runs(config="kustomize-helm.md: oci://")
def test_charts(reader, config, tmp_path):
    age = Age(tmp_path / "age")
    reader.env["SOPS_AGE_KEY_FILE"] = str(age.file)
    uses = charts.config_map("shop", "key: {{ .Values.a }}-{{ .Values.b }}-{{ .Values.replicas }}")
    values = {"env/prod.yaml": "a: plain", "env/prod.sops.yaml": age.encrypt("b: sealed")}
    reader.publish({**charts.chart(folder="charts/shop/", uses=uses), **values})
    cache = charts.chart("cache", version="1.4.2", a=charts.config_map("cache"))
    with charts.serving(charts.chart_pages("cache", {"1.4.2": charts.packed(cache)})) as (host, _):
        reader.stand_ins["registry.example.com/charts/cache"] = (
            f"{host}/team/cache, plain_http: true"
        )

        assert sync(reader, config) == {"create ConfigMap/shop", "create ConfigMap/cache"}
    assert reader.live("configmaps/shop")["data"] == {"key": "plain-sealed-3"}


@runs(config="manifests.md: exclude:")
def test_which_files(reader, config):
    names = ("base/deep/a", "prod/ingress", "prod/b", "base/c_test", "base/drafts/d")
    reader.publish({f"deploy/{name}.yaml": config_map(name[-1]) for name in names})

    assert sync(reader, config) == {"create ConfigMap/a", "create ConfigMap/s"}


@runs(config="operating.md: windows:")
def test_windows(reader, config):
    def code_for_now():
        paris, utc = datetime.now(ZoneInfo("Europe/Paris")), datetime.now(UTC)
        christmas = utc.month == 12 and 24 <= utc.day <= 26
        return 0 if paris.isoweekday() <= 4 and 9 <= paris.hour < 17 and not christmas else 3

    reader.publish({"a.yaml": config_map("a")})
    reader.configure(config)

    before, code, after = code_for_now(), reader.reconciler("sync", None).code, code_for_now()

    assert code in (before, after)


@runs(config="validation.md: fail_on_error")
def test_validation_settings(reader, config):
    reader.publish({"a.yaml": config_map("a") | {"date": {}}})
    reader.configure(config)

    assert "unknown field" in reader.reconciler("validate", expect=2).output
