"""Which rule holds which deletion."""

import pytest

from reconciler.model.objects import Key
from reconciler.plan.dependants import Dependants
from reconciler.plan.guards import CURRENT, LASTING, Deletion, Facts
from reconciler.record.state import Source

PLAIN, CUSTOM = Key("", "ConfigMap", "n", "c"), Key("db.example.test", "Cluster", "n", "c")
UNSEEN = Facts(dependants=Dependants(unknown={"persistentvolumeclaims"}))


def deletion(key=PLAIN, how="prune", **annotations):
    live = {"metadata": {"uid": "u", "annotations": annotations}}
    return Deletion(key, live, prune=how == "prune", recreate=how == "recreate")


def kind(group, name, how="prune"):
    return deletion(Key(group, name, "", "x"), how)


@pytest.mark.parametrize(
    ("doomed", "facts", "rule"),
    [
        (deletion(), Facts(), None),
        (kind("", "Namespace"), Facts(), "precious_kind"),
        (kind("project.openshift.io", "Project"), Facts(), "precious_kind"),
        (kind("", "PersistentVolume", "absent"), Facts(), "precious_kind"),
        (kind("apps", "StatefulSet", "recreate"), Facts(), "precious_kind"),
        (kind("bus.example.test", "Namespace"), Facts(), None),
        (deletion(), Facts(dependants=Dependants({"u": PLAIN})), "owns_precious"),
        (deletion(), Facts(dependants=Dependants({"other": PLAIN})), None),
        (deletion(CUSTOM), UNSEEN, "may_own_precious"),
        (deletion(), UNSEEN, None),
        (deletion(), Facts(deletions=10, members=10), None),
        (deletion(), Facts(deletions=11, members=22), None),
        (deletion(), Facts(deletions=11, members=21), "mass_deletion"),
        (deletion(how="absent"), Facts(deletions=11), "mass_deletion"),
        (deletion(how="recreate"), Facts(deletions=11), None),
        (deletion(), Facts(empty_render=True), "empty_render"),
        (deletion(), Facts(record_lost=True), "record_lost"),
        (deletion(how="absent"), Facts(record_lost=True), None),
        (deletion(), Facts(source_before=Source()), None),
        (deletion(), Facts(source_before=Source(repo="other")), "source_changed"),
        (deletion(), Facts(blocking={PLAIN: CUSTOM}), "blocks_successor"),
        (deletion(), Facts(broken_siblings=("b",)), "may_have_moved"),
        (deletion(how="absent", **{"helm.sh/resource-policy": "Keep"}), Facts(), "marked_to_keep"),
        (
            deletion(**{"argocd.argoproj.io/sync-options": "Prune=confirm"}),
            Facts(),
            "marked_to_keep",
        ),
        (deletion(**{"argocd.argoproj.io/sync-options": "Prune=true"}), Facts(), None),
    ],
)
def test_guards(doomed, facts, rule):
    fired = [guard.__name__ for guard in (*CURRENT, *LASTING) if guard(doomed, facts)]

    assert fired == ([rule] if rule else [])
