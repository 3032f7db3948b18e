"""Which variables a record's secret paths hide."""

import pytest

from reconciler.inventory.apps import Claims, summarise
from reconciler.inventory.items import Item
from reconciler.model.objects import Key
from reconciler.record.state import Member, Record


@pytest.mark.parametrize(
    ("kind", "path", "hidden"),
    [
        ("Pod", "metadata labels a.b/c", "labels.a.b/c"),
        ("Pod", "metadata annotations", "annotations"),
        ("Pod", "spec containers name=main", "container_image"),
        ("Pod", "spec containers name=main env name=image value", ""),
        ("CronJob", "spec jobTemplate spec template metadata annotations a", "annotations.a"),
        ("Deployment", "spec template", "annotations container_image labels"),
        ("Deployment", "spec selector matchLabels a", "labels.a"),
        ("Database", "spec podLabels a", "labels.a"),
        ("Service", "spec ports * targetPort", "ports"),
        ("Service", "spec loadBalancerIP", "load_balancer load_balancer_ip"),
        ("Route", "spec tls key", ""),
        ("Route", "spec port targetPort", "route_port"),
        ("ConfigMap", "data labels", ""),
    ],
)
def test_secret_paths(kind, path, hidden):
    member = Member("v1", secret_paths=(tuple(path.split()),))
    (entry,) = summarise(Record("a", members={Key("", kind, "ns", "x"): member}), "c")["objects"]
    assert entry.get("hidden", []) == hidden.split()


def test_a_circle_of_owners_ends():
    one, two, top = (Key("", "Thing", "ns", name) for name in ("one", "two", "top"))
    app = summarise(Record("a", members={top: Member("v1")}), "c")
    claims = Claims([app], {one: Item((two,), {}), two: Item((one, top), {})})
    assert claims.of(one).apps == {"a"}
