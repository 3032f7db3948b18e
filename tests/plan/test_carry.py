"""The replica count stays when Git stops naming it."""

from types import SimpleNamespace

import pytest

from reconciler.model.options import Options
from reconciler.plan.carry import carried

TARGET = SimpleNamespace(options=Options(), manifest=SimpleNamespace(volatile_paths=()))


def live(manager):
    fields = {"f:spec": {"f:replicas": {}}}
    entry = {"manager": manager, "operation": "Apply", "fieldsV1": fields}
    return {"metadata": {"managedFields": [entry]}, "spec": {"replicas": 3}}


@pytest.mark.parametrize(
    ("body", "written"),
    [
        ({"spec": {"paused": True}}, {"paused": True, "replicas": 3}),
        ({"spec": {"replicas": None}}, {"replicas": 3}),
        ({"spec": {"replicas": 0}}, {"replicas": 0}),
        ({"spec": None}, {"replicas": 3}),
        ({}, {"replicas": 3}),
        # These go to the server as they are, for it to refuse.
        ({"spec": "text"}, "text"),
        ({"spec": [{"a": 1}]}, [{"a": 1}]),
        ({"spec": []}, []),
        ({"spec": False}, False),
    ],
)
def test_our_count_is_kept_whatever_is_left_of_the_spec(body, written):
    assert carried(TARGET, body, live("reconciler")) == {"spec": written}
    assert carried(TARGET, body, live("autoscaler")) == body
