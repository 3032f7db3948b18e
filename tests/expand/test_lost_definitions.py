"""What becomes of a child whose definition leaves Git."""

from tests.expand import definitions as d
from tests.expand.definitions import child, live
from tests.support.objects import config_map

FLUX = "kustomize.toolkit.fluxcd.io"


def files_of(*names):
    return {f"{name}/a.yaml": [config_map(name)] for name in names}


def terms_secret(family):
    return ("secret", f"reconciler.{family.app.name}.children", "-n", "reconciler-system")


def test_only_what_flux_would_delete_is_offered_for_deletion(family, kubectl):
    marked = d.kustomization("marked")
    marked["metadata"]["labels"] = {f"{FLUX}/prune": "disabled"}
    staying = d.kustomization("timid", prune=False)
    root = [
        d.kustomization("pruned"),
        d.kustomization("forced", prune=False, deletionPolicy="Delete"),
        d.kustomization("keeps", prune=False),
        d.kustomization("orphans", deletionPolicy="Orphan"),
        marked,
        staying,
    ]
    names = ("pruned", "forced", "orphans", "marked", "below-keeps", "below-timid")
    family.commit(
        {
            "root/a.yaml": root,
            "keeps/a.yaml": [config_map("keeps"), d.kustomization("below-keeps")],
            "timid/a.yaml": [d.kustomization("below-timid")],
            **files_of(*names),
        }
    )
    family.sync()
    family.commit({"root/a.yaml": [staying], "timid/a.yaml": "# nothing"})
    ran = family.sync(expect=3)
    assert ran.changes == {"held ConfigMap/pruned", "held ConfigMap/forced"}
    for name in ("pruned", "forced"):
        (held,) = child(ran, name)["changes"]
        assert held["reason"] == "the app's definition has left Git"
        family.operate("approve", child(ran, name)["name"], "--yes")
    ran = family.sync()
    assert ran.changes == {"delete ConfigMap/pruned", "delete ConfigMap/forced"}
    assert "keeps" not in ran.stdout
    left = live(kubectl, family)
    assert left.keys() == {"keeps", "orphans", "marked", "below-keeps", "below-timid"}
    assert "reconciler.dev" not in str([obj["metadata"].get("labels") for obj in left.values()])

    family.operate("forget", family.app.name, "--yes")
    assert family.app.name not in str(kubectl.json("get", "secret", "-n", "reconciler-system"))


def test_only_what_argo_cd_would_delete_is_offered_for_deletion(family):
    url, home = family.url, family.namespace

    def generated(name, **spec):
        template = {"metadata": {"name": "{{n}}"}, "spec": d.application_spec(url, name, home)}
        generators = [{"list": {"elements": [{"n": name}]}}]
        return d.argo("ApplicationSet", name, generators=generators, template=template, **spec)

    cascades = d.application("cascades", url, home)
    cascades["metadata"]["finalizers"] = ["resources-finalizer.argocd.argoproj.io/background"]
    root = [
        cascades,
        d.application("plain", url, home),
        generated("usual"),
        generated("preserved", syncPolicy={"preserveResourcesOnDeletion": True}),
    ]
    family.commit({"root/a.yaml": root, **files_of("cascades", "plain", "usual", "preserved")})
    family.sync()
    family.commit({"root/a.yaml": None})
    assert family.sync(expect=3).changes == {"held ConfigMap/cascades", "held ConfigMap/usual"}


def test_it_still_acts_as_its_service_account(family, kubectl):
    home = family.namespace
    kubectl("create", "serviceaccount", "tenant", "-n", home)
    verbs = "--verb=get,list,create,patch"
    kubectl("create", "role", "tenant", "-n", home, verbs, "--resource=configmaps")
    account = f"--serviceaccount={home}:tenant"
    kubectl("create", "rolebinding", "tenant", "-n", home, "--role=tenant", account)
    tenant = d.kustomization("tenant", serviceAccountName="tenant")
    family.commit({"root/a.yaml": [tenant], **files_of("tenant")})
    name = child(family.sync(), "tenant")["name"]
    family.commit({"root/a.yaml": None})
    family.sync(expect=3)
    family.operate("approve", name, "--yes")
    assert f"system:serviceaccount:{home}:tenant" in family.sync(expect=2).stdout

    kubectl("delete", "serviceaccount", "tenant", "-n", home)
    assert not family.sync().changes
    assert live(kubectl, family).keys() == {"tenant"}


def test_a_definition_that_breaks_before_it_goes_is_remembered(family, kubectl):
    family.commit({"root/a.yaml": [d.kustomization("a", prune=False)], **files_of("a")})
    family.sync()
    family.commit({"root/a.yaml": [d.kustomization("a", prnue=False)]})
    family.sync(expect=2)
    family.commit({"root/a.yaml": None})
    assert not family.sync().changes
    assert live(kubectl, family).keys() == {"a"}


def test_without_stored_terms_the_last_synced_commit_tells(family, kubectl):
    root = [d.kustomization("a", prune=False), d.kustomization("b")]
    family.commit({"root/a.yaml": root, **files_of("a", "b")})
    family.sync()
    kubectl("patch", *terms_secret(family), "-p", '{"stringData": {"children": "[1"}}')
    family.commit({"root/a.yaml": None})
    assert "Restore it, or delete it" in family.sync(expect=2).stdout
    kubectl("delete", *terms_secret(family))
    assert family.sync(expect=3).changes == {"held ConfigMap/b"}


def test_a_suspended_parent_holds_back_a_removal_and_a_return_is_routine(family):
    inner = d.kustomization("inner")
    files = {"outer/a.yaml": [inner], "inner/b.yaml": [config_map("b")], **files_of("inner")}
    family.commit({"root/a.yaml": [d.kustomization("outer")], **files})
    family.sync()
    family.commit({"root/a.yaml": [d.kustomization("outer", suspend=True)], "outer/a.yaml": "#"})
    assert not family.sync().changes
    family.commit({"root/a.yaml": [d.kustomization("outer")]})
    family.sync(expect=3)
    family.commit({"outer/a.yaml": [inner], "inner/b.yaml": None})
    assert "repo has changed" not in family.sync(expect=3).stdout
