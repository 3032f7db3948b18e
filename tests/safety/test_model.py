"""Random histories of two apps on the real server, checked against a plain model.

MODEL_STEPS and MODEL_SEED choose the length and the history. `pytest -s` prints what was played.
"""

import base64
import itertools
import os
import random
import signal
from collections import Counter
from dataclasses import dataclass, replace

import pytest

from tests.support.objects import config_map, deployment, secret, service

STEPS = int(os.environ.get("MODEL_STEPS", "30"))
SEED = int(os.environ.get("MODEL_SEED", "1"))

PLURALS = ("configmaps", "secrets", "services", "deployments")
# Ten at most, since a larger prune would be held.
NAMES = [(plural, f"o{number}") for plural in PLURALS for number in range(2)]
FAULTS = (429, 500, 503, 401, 403, 410, "reset", "hang", "page", "lost", "lost", "cut", "short")
OWNER = "reconciler.dev/app"


@dataclass(frozen=True)
class Wish:
    app: str
    value: int
    extra: bool
    tier: str


def manifest_of(key, wish):
    plural, name = key
    data = {"main": str(wish.value), **({"extra": "1"} if wish.extra else {})}
    obj = {
        "configmaps": config_map(name, **data),
        "secrets": secret(name, **data),
        "services": service(name, selector=data),
        "deployments": deployment(
            name, env=[{"name": n, "value": v} for n, v in data.items()], replicas=0
        ),
    }[plural]
    return {**obj, "metadata": {"name": name, "labels": {"tier": wish.tier}}}


def data_of(plural, obj):
    """The part of an object that the model varies, in one form for all kinds."""
    if plural == "deployments":
        (container,) = obj["spec"]["template"]["spec"]["containers"]
        return {entry["name"]: entry["value"] for entry in container.get("env", ())}
    if plural == "secrets":
        return {name: base64.b64decode(v).decode() for name, v in obj.get("data", {}).items()}
    return obj["spec"].get("selector", {}) if plural == "services" else obj.get("data", {})


def patch_of(plural, name, value):
    """Sets one entry of that part, or removes it."""
    if plural == "deployments":
        entry = {"name": name, **({"value": value} if value else {"$patch": "delete"})}
        return {"spec": {"template": {"spec": {"containers": [{"name": "main", "env": [entry]}]}}}}
    if plural == "services":
        return {"spec": {"selector": {name: value}}}
    return {"stringData" if plural == "secrets" and value else "data": {name: value}}


def changes_of(ran):
    """With their fields, except for a create, whose fields a sync does not list."""
    return {
        (app["name"], c["action"], c["kind"], c["name"]): c["action"] == "create" or c["fields"]
        for app in ran.json["apps"]
        for c in app["changes"]
    }


class World:
    def __init__(self, apps, api, proxy):
        self.apps, self.api, self.proxy = apps, api, proxy
        self.random = random.Random(SEED)
        self.git = {}
        # Of objects that have been in Git, and not deleted by hand, since they were first seen.
        self.uids = {}
        self.stamped = set()  # The UIDs of objects that a controller has annotated.
        self.foreign = {}
        self.counts = Counter()
        self.direct = dict(apps.cluster)
        self.connect(self.direct)
        self.push()
        apps.sync()

    def connect(self, cluster):
        self.apps.cluster = cluster
        self.apps.configure(a={}, b={})

    def push(self):
        folders = {app: [config_map(f"anchor-{app}")] for app in "ab"}
        for key, wish in self.git.items():
            folders[wish.app].append(manifest_of(key, wish))
        self.apps.commit(**folders)

    def live(self):
        found = {(p, name): obj for p in PLURALS for name, obj in self.api.list(p).items()}
        return {key: found[key] for key in NAMES if key in found}

    def ours(self):
        """A live object that is not someone else's, if there is one."""
        keys = [key for key in self.live() if key not in self.foreign]
        return self.random.choice(keys) if keys else None

    def new_wish(self):
        pick = self.random.choice
        return Wish(pick("ab"), pick(range(4)), pick((True, False)), pick(("front", "back")))

    def drop(self, key):
        self.git.pop(key, None)
        self.uids.pop(key, None)

    # The steps.

    def commit(self):
        free = [key for key in NAMES if key not in self.foreign]
        for key in self.random.sample(free, self.random.randint(1, 4)):
            if key in self.git and self.random.random() < 0.4:
                self.drop(key)
            else:
                wish = self.new_wish()
                self.git[key] = replace(wish, app=self.git.get(key, wish).app)
        self.push()

    def move(self):
        for key in self.random.sample(sorted(self.git), min(2, len(self.git))):
            self.git[key] = replace(self.git[key], app="b" if self.git[key].app == "a" else "a")
        self.push()

    def hand_edit(self):
        if key := self.ours():
            edits = [patch_of(key[0], "main", "edited"), patch_of(key[0], "main", None)]
            edits += [{"metadata": {"labels": {"tier": tier}}} for tier in ("edited", None)]
            if key[0] != "secrets":  # Keys that people add to a Secret stay.
                edits += [patch_of(key[0], name, "added") for name in ("extra", "other")]
            self.api.patch("/".join(key), self.random.choice(edits))

    def controller_edit(self):
        if key := self.ours():
            stamp = {"metadata": {"annotations": {"example.test/seen": str(self.random.random())}}}
            self.stamped.add(self.api.patch("/".join(key), stamp, "operator")["metadata"]["uid"])

    def hand_delete(self):
        if key := self.ours():
            self.api.delete("/".join(key))
            self.uids.pop(key, None)

    def foreign_object(self):
        """Someone makes their own under one of our names, with our label and annotation copied."""
        for key in list(self.foreign):
            self.api.delete("/".join(key))
            del self.foreign[key]
        if (key := self.ours()) and key[0] != "deployments":  # Its controller would touch it.
            old = self.api.get("/".join(key))["metadata"]
            self.api.delete("/".join(key))
            metadata = {name: old[name] for name in ("name", "labels", "annotations")}
            theirs = {**manifest_of(key, self.new_wish()), "metadata": metadata}
            self.foreign[key] = self.api.create(key[0], theirs)["metadata"]["resourceVersion"]
            self.drop(key)
            self.push()

    def lose_record(self):
        self.api.send("DELETE", f"secrets/reconciler.{self.random.choice('ab')}")

    def killed_pass(self):
        self.random.choice((self.commit, self.move))()
        writes_only = self.random.random() < 0.7
        fatal = self.random.randrange(10 if writes_only else 30)
        fate = self.random.choice(("reset", None))  # Whether that request reaches the server.
        counter, pids = itertools.count(), []

        def rule(call):
            if not pids:
                return "reset"
            if (call.writes or not writes_only) and next(counter) == fatal:
                os.kill(pids.pop(), signal.SIGKILL)
                return fate
            return None

        ran = self.through_proxy(rule, started=pids.append)
        self.counts["kills"] += ran.code == -signal.SIGKILL

    def faulty_pass(self):
        self.random.choice((self.commit, self.move))()
        dice, rate = random.Random(self.random.random()), self.random.choice((0.1, 0.3))
        ran = self.through_proxy(lambda call: dice.choice(FAULTS) if dice.random() < rate else None)
        assert ran.code in (0, 2, 3), ran.output

    def through_proxy(self, rule, **options):
        self.proxy.rule = rule
        self.connect({"kubeconfig": str(self.proxy.kubeconfig), "request_timeout": "700ms"})
        ran = self.apps.sync(expect=None, **options)
        self.proxy.rule = lambda call: "reset"
        self.proxy.settle()
        self.connect(self.direct)
        return ran

    def one_app_pass(self):
        self.predicted_sync("--app", self.random.choice("ab"))

    def whole_pass(self):
        for names in self.random.choice((["ab"], ["a", "b"], ["b", "a"])):
            self.predicted_sync(*(word for name in names for word in ("--app", name)))
        live = self.live()
        assert live.keys() == self.git.keys() | self.foreign.keys(), "missing or orphaned"
        for key, wish in self.git.items():
            labels = live[key]["metadata"]["labels"]
            wanted = data_of("configmaps", manifest_of(("configmaps", ""), wish))
            assert data_of(key[0], live[key]) == wanted, key
            assert labels == {"tier": wish.tier, OWNER: wish.app}, key
        self.apps.plan(expect=0)

    def predicted_sync(self, *args):
        plan, sync = self.apps.plan(*args, expect=None), self.apps.sync(*args, expect=None)
        assert sync.code in (0, 3), sync.output
        assert changes_of(plan) == changes_of(sync), plan.output + sync.output
        self.counts["passes"] += 1
        self.counts["changes"] += len(changes_of(sync))
        if sync.code == 3:
            for app in (app for app in sync.json["apps"] if app["approval_id"]):
                self.apps.run("approve", app["name"], "--id", app["approval_id"])
                self.counts["approvals"] += 1
            self.predicted_sync(*args)

    def check(self):
        live = self.live()
        for key, version in self.foreign.items():
            assert live[key]["metadata"]["resourceVersion"] == version, f"{key} was touched"
        for key, uid in self.uids.items():
            assert key in live and live[key]["metadata"]["uid"] == uid, f"{key} was deleted"
        for key, obj in live.items():
            metadata = obj["metadata"]
            assert (
                metadata["uid"] not in self.stamped
                or "example.test/seen" in metadata["annotations"]
            )
            if key in self.git:
                self.uids[key] = metadata["uid"]
        quick, full = self.apps.plan(expect=None), self.apps.plan("--full", expect=None)
        assert quick.code != 2, quick.output
        assert changes_of(quick) == changes_of(full)


WEIGHTS = {
    World.commit: 4,
    World.move: 2,
    World.hand_edit: 5,
    World.controller_edit: 1,
    World.hand_delete: 1,
    World.foreign_object: 1,
    World.lose_record: 1,
    World.killed_pass: 4,
    World.faulty_pass: 2,
    World.one_app_pass: 1,
    World.whole_pass: 5,
}


@pytest.mark.timeout(240 + 10 * STEPS)
def test_random_histories(apps, api, proxy):
    world = World(apps, api, proxy)
    steps = world.random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=STEPS - 2)
    for number, step in enumerate([World.commit, *steps, World.whole_pass]):
        print(number, step.__name__)
        world.counts[step.__name__] += 1
        step(world)
        world.check()
    print(f"seed {SEED}: {dict(world.counts)}, {len(proxy.injected)} requests spoilt")
