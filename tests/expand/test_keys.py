"""Logins and keys that a definition's Secret holds reach the real git, ssh and sops."""

import pytest

from tests.expand import definitions as d
from tests.support import charts
from tests.support.age import Age
from tests.support.git_servers import TOKEN, https_server, ssh_server, write_certificate
from tests.support.objects import config_map, secret
from tests.support.repo import Repo


@pytest.fixture
def other(tmp_path):
    repo = Repo(tmp_path / "served" / "other")
    repo.commit(d.as_files({f"{name}/a.yaml": [config_map(name)] for name in ("https", "ssh")}))
    return repo


def test_a_git_repository_logs_in_with_its_secret(offline, other, tmp_path):
    def using(name, url, **data):
        reference = {"kind": "GitRepository", "name": name}
        source = d.git_repository(url, name, secretRef={"name": name})
        return [source, secret(name, **data), d.kustomization(name, sourceRef=reference)]

    ca = write_certificate(tmp_path)
    with https_server(other.path.parent, ca) as site, ssh_server(tmp_path) as ssh:
        key = {"identity": ssh.key.read_text(), "known_hosts": ssh.known_hosts.read_text()}
        root = using("https", f"{site.url}/other", password=TOKEN, **{"ca.crt": ca.read_text()})
        offline.commit({"root/a.yaml": root + using("ssh", f"{ssh.url}{other.path}", **key)})
        assert {"ConfigMap/https", "ConfigMap/ssh"} <= offline.objects().keys()
    kept = (file for file in offline.app.state_dir.glob("renders/**/*") if file.is_file())
    assert not [file for file in kept if b"s3cr3t" in file.read_bytes()]


def test_an_application_logs_in_with_a_secret_of_the_cluster(family, kubectl):
    files = charts.packed(charts.chart(a=charts.config_map("charted")))
    with charts.serving(charts.chart_pages("shop", {"1.0.0": files}), "me:hunter22") as (host, _):
        login = secret("login", url=f"http://{host}", username="me", password="hunter22")
        login["metadata"]["labels"] = {"argocd.argoproj.io/secret-type": "repo-creds"}
        kubectl.apply(login, namespace=family.namespace)
        chart = {"chart": "shop", "targetRevision": "1.*", "path": None}
        shop = d.application("shop", f"http://{host}/repo", family.namespace, source=chart)
        family.commit({"root/a.yaml": [shop]})
        assert family.plan(expect=1).changes == {"create ConfigMap/charted"}


def test_decryption_takes_its_key_from_the_cluster(family, kubectl, tmp_path):
    age = Age(tmp_path / "keys")
    kubectl.apply(secret("sops-age", **{"age.agekey": age.key}), namespace=family.namespace)
    decryption = {"provider": "sops", "secretRef": {"name": "sops-age"}}
    sealed = age.encrypt(
        charts.config_map("sealed", "word: open-sesame"), "--encrypted-regex=^data$"
    )
    family.commit(
        {"root/a.yaml": [d.kustomization("sealed", decryption=decryption)], "sealed/a.yaml": sealed}
    )
    assert "open-sesame" not in family.plan(expect=1).output
    family.sync()
    live = kubectl.json("get", "configmap", "sealed", "-n", family.namespace)
    assert live["data"] == {"word": "open-sesame"}
