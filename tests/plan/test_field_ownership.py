"""Reading `managedFields`, and which fields a handover takes out."""

import pytest

from reconciler.plan.handover import hand_over
from reconciler.plan.managers import as_tree, fields_of, is_kubectl, locate, stripped

PORT = ("f:ports", 'k:{"port":53,"protocol":"TCP"}')
PORTS = {"ports": [{"port": 53, "protocol": "UDP"}, {"port": 53, "name": "tcp"}], "set": ["a", "b"]}


@pytest.mark.parametrize(
    ("field", "path"),
    [
        (PORT, ("ports", 1)),
        ((*PORT, "f:name"), ("ports", 1, "name")),
        (("f:ports", 'k:{"port":53,"protocol":"UDP"}'), ("ports", 0)),
        (("f:ports", 'k:{"port":53,"protocol":"SCTP"}'), None),
        (("f:set", 'v:"b"'), ("set", 1)),
        (("f:set", "f:a"), None),
    ],
)
def test_locate(field, path):
    assert locate(PORTS, field) == path


def test_a_set_of_fields_survives_its_stored_form():
    fields = {PORT, (*PORT, "f:name"), ("f:data", "f:a")}

    assert as_tree(fields)["f:ports"] == {PORT[1]: {".": {}, "f:name": {}}}
    assert fields_of({"fieldsV1": as_tree(fields)}) == fields


def test_an_item_is_stripped_whole_though_its_key_goes_too():
    assert stripped(PORTS, [(*PORT, "f:port"), PORT])["ports"] == PORTS["ports"][:1]


@pytest.mark.parametrize(
    ("manager", "person"),
    [("kubectl", True), ("kubectl-edit", True), ("oc", True), ("before-kubectl-edit", False),
     ("ocm-controller", False), ("kube-controller-manager", False)],
)  # fmt: skip
def test_is_kubectl(manager, person):
    assert is_kubectl({"manager": manager}) == person


@pytest.mark.parametrize(
    ("kind", "managers", "path", "options", "dropped"),
    [
        ("Thing", "kubectl-edit", "spec.extra", {}, True),
        ("Thing", "kubectl-edit", "data.extra", {}, True),
        ("Thing", "kubectl-edit", "spec.named", {}, False),
        ("Thing", "kubectl-edit", "spec.replicas", {}, False),
        ("Thing", "kubectl-edit", "status.extra", {}, False),
        ("Secret", "kubectl-edit", "data.extra", {}, False),
        ("Thing", "operator", "spec.extra", {}, False),
        ("Thing", "kubectl-edit operator", "spec.extra", {}, False),
        ("Thing", "kubectl-edit", "spec.extra", {"removing": False}, False),
        ("Thing", "kubectl-client-side-apply", "spec.extra", {"adopting": True}, True),
        ("Thing", "kubectl-client-side-apply", "spec.replicas", {"adopting": True}, False),
        ("Secret", "kubectl-client-side-apply", "data.extra", {"adopting": True}, False),
        ("Thing", "kubectl-edit", "spec.extra", {"adopting": True}, False),
        ("Thing", "helm", "spec.extra", {"adopting": True}, False),
    ],
)
def test_what_a_handover_drops(kind, managers, path, options, dropped):
    section, name = path.split(".")
    field = (f"f:{section}", f"f:{name}")
    entry = {"apiVersion": "v1", "operation": "Update", "fieldsV1": as_tree([field])}
    entries = [{**entry, "manager": manager} for manager in managers.split()]
    desired = {"apiVersion": "v1", "kind": kind, "spec": {"named": 1}}
    metadata = {"name": "x", "resourceVersion": "1", "managedFields": entries}
    live = {**desired, "metadata": metadata, section: {name: 2}}

    handover = hand_over(live, desired, **{"adopting": False, **options})

    assert handover.drop == ({field} if dropped else set())
