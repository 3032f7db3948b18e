"""A value of the wrong type, anywhere in a manifest, is refused or applied. It never crashes."""

import os
import random

from reconciler.model.fields import leaves, with_field
from tests.support.objects import config_map, deployment, secret, service

ROUNDS = int(os.environ.get("ODD_ROUNDS", "6"))
ODD = (None, True, 7, 1.5, "text", "", [], [None], [[1]], [{}], {}, {"a": None}, {"a": {"b": 1}})


def test_wrong_types_never_crash_or_prune(app, api):
    options = {"reconciler.dev/recreate": "true", "reconciler.dev/ignore": "spec.paused"}
    good = [
        config_map("conf", options),
        secret("keys", options, a="1"),
        service("web", options, type="NodePort"),
        deployment("web", options, env=[{"name": "A", "value": "1"}], replicas=0),
    ]
    for obj in good:
        obj["metadata"] |= {"labels": {"tier": "front"}, "finalizers": [], "ownerReferences": []}
    app.commit(*good)
    app.sync()
    uid = api.uid("configmaps/conf")
    dice = random.Random(1)
    for _ in range(ROUNDS):
        obj = dice.choice(good)
        paths = {path[:end] for path, _ in leaves(obj) for end in range(1, len(path) + 1)}
        paths |= {("metadata", name) for name in obj["metadata"]}
        path = dice.choice(sorted(paths - {("metadata", "name")}, key=str))
        odd = with_field(obj, path, dice.choice(ODD))
        app.commit(*(odd if other is obj else other for other in good))

        ran = app.sync(expect=None)

        assert ran.code in (0, 2), ran.output
        assert not any(change.startswith("delete") for change in ran.changes), odd
    assert api.uid("configmaps/conf") == uid
