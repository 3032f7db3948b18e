"""Validation by the server in a pass, and by the `validate` command."""

import pytest

from tests.support.objects import config_map, deployment, service
from tests.support.states import containers, given, selection


def misspelt(annotations=None, image="web:1"):
    web = deployment("web", annotations, image=image, replica=2)
    containers(web)[0]["imagePolicy"] = "Always"
    return web


def test_an_unknown_field_is_refused_by_default(bench):
    bench.app.commit(misspelt())

    (error,) = bench.app.sync(expect=2).app["errors"]

    assert error.startswith("app.yaml:2") and ("replica" in error or "imagePolicy" in error)
    assert bench.names("deploy") == set()


@pytest.mark.parametrize(
    ("setting", "strategy"),
    [("strict", "apply"), ("fail_on_error", "patch"), ("strict", "json"), ("strict", "replace")],
)
def test_unknown_fields_can_be_warnings(bench, setting, strategy):
    def run(*args, **more):
        return bench.configured(*args, "--no-wait", validate={setting: False}, **more)

    for action, image in (("create", "web:1"), ("update", "web:2")):
        bench.app.commit(misspelt(given(strategy=strategy), image))
        done = run("sync")
        assert done.changes == {f"{action} Deployment/web"}
        first, second = sorted(done.app["warnings"])
        assert "spec.replica" in first and "imagePolicy" in second
    bench.audit.mark()
    run("sync")
    assert not any(request.writes or request.dry_run for request in bench.audit.requests())
    run("plan", "--full")


def test_what_the_server_cannot_store_fails_even_so(bench):
    bench.app.commit(deployment("web", replicas=-1))

    bench.configured("sync", validate={"fail_on_error": False}, expect=2)


def test_the_servers_warnings_are_passed_on_once(bench):
    for port in (80, 81):
        bench.app.commit(service("web", port=port, externalName="example.test"))
        for ran in (bench.app.plan(), bench.app.sync()):
            (warning,) = ran.app["warnings"]
            assert warning.startswith("app.yaml:2") and "externalName" in warning


def test_validate_reports_every_finding_with_no_cluster(bench):
    bench.app.commit(misspelt(), config_map("fine"))

    found = bench.configured("validate", "--kube-version", "1.33", expect=2).json

    assert [(error["file"], error["line"]) for error in found["errors"]] == [("app.yaml", 2)] * 2
    for setting in ("strict", "fail_on_error"):
        assert len(bench.configured("validate", validate={setting: False}).json["warnings"]) == 2
    assert bench.audit.requests() == []

    bench.app.commit(
        selection(state="absent", resource="po"),
        selection(state="gone", resource="po", all=True),
    )
    assert len(bench.configured("validate", expect=2).json["errors"]) == 2
    bench.app.commit(misspelt(), service("other", given(state="stopped")))
    assert len(bench.configured("validate", expect=2).json["errors"]) == 3
