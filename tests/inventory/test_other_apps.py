"""The inventory covers apps and clusters that the command at hand was not asked to work on."""

import json

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret

from tests.support.cli import documents
from tests.support.estate import Estate, new_namespace
from tests.support.objects import config_map, service
from tests.support.waiting import eventually

MARKER = "s3cr3tm4rk"


@pytest.fixture
def estate(sandbox, tmp_path):
    return Estate(sandbox, tmp_path)


def sealed(estate, app, name):
    """Commits a Service with a decrypted annotation, and syncs it by hand."""
    text = documents(service(name, {"note": MARKER}))
    app.commit(text=VaultLib().encrypt(text, VaultSecret(b"open sesame")).decode())
    (estate.folder / "password").write_text("open sesame")
    app.settings["vault_password_file"] = "password"
    estate.save()
    estate.command("sync", "--app", app.name, "--no-wait")
    return f"{name}.{app.name}.svc.main"


def host(file, name):
    return file.exists() and json.loads(file.read_text())["all"]["hosts"].get(name)


def test_a_sync_of_one_app_hides_the_secrets_of_another(estate, sandbox):
    chosen, hosts = estate.prepare(config_map("c")), estate.folder / "hosts.json"
    other = estate.prepare(config_map("c"), record_namespace=new_namespace(sandbox).namespace)
    name = sealed(estate, other, "web")

    estate.command("sync", "--app", chosen.name, "--inventory", hosts)

    assert host(hosts, name)["reconciler_apps"] == [other.name]
    assert host(hosts, name)["annotations"]["note"] == "(hidden)"


def test_the_daemon_hides_the_secrets_of_an_app_that_it_does_not_run(estate):
    chosen, other = estate.prepare(config_map("c")), estate.prepare(config_map("c"))
    hosts = estate.folder / "hosts.json"
    first = sealed(estate, other, "web")

    with estate.start("--app", chosen.name, "--inventory", hosts):
        assert eventually(lambda: host(hosts, first))["annotations"]["note"] == "(hidden)"
        later = sealed(estate, other, "later")
        assert eventually(lambda: host(hosts, later))["annotations"]["note"] == "(hidden)"


def test_a_sync_of_one_cluster_reads_no_other(estate):
    app, hosts = estate.prepare(service("web"), cluster="main"), estate.folder / "hosts.json"
    clusters = estate.config["clusters"]
    clusters["far"] = dict(clusters["main"])
    estate.save()
    estate.command("sync", "--no-wait", "--inventory", hosts)
    clusters["far"]["kubeconfig"] = "missing"
    estate.save()

    ran = estate.command("sync", "--no-wait", "--inventory", hosts, "--cluster", "main")

    assert "missing" not in ran.stderr
    assert host(hosts, f"web.{app.name}.svc.far")["stale"] is False
