"""A generated value is made once: it comes from the store, or from the live objects."""

import pytest

from reconciler.model.errors import ReconcilerError
from reconciler.render.openshift.recovery import secret_text
from reconciler.settings.schema import Edit
from tests.support.openshift import (
    PASSWORD,
    SandboxView,
    bodies,
    config_map,
    instruction,
    rendered,
    secret,
    template,
)

OLD = "dummyDummy012345"
DB = template([secret("${NAME}", password="${P}")], NAME="db", P=PASSWORD)


@pytest.fixture
def render(tmp_path, kubectl, namespace):
    def run(files, stored=(), **settings):
        view = SandboxView(kubectl, stored)
        return rendered(tmp_path, files, view, namespace=namespace, **settings)

    return run


def passwords(result):
    return {body["metadata"]["name"]: secret_text(body, "password") for body in bodies(result)}


def pod(*containers):
    template = {"spec": {"containers": [{"image": "web:1"} | each for each in containers]}}
    head = {"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "web"}}
    return head | {"template": template}


def with_env(container="main", /, **variables):
    return pod({"name": container, "env": [{"name": n, "value": v} for n, v in variables.items()]})


def with_args(*args):
    return pod({"name": "main", "args": list(args)})


def test_without_a_cluster_values_are_fresh(tmp_path):
    first, second = (rendered(tmp_path, {"t.yaml": DB}) for _ in range(2))
    assert passwords(first) != passwords(second)
    assert set(first.generated.values()) == {passwords(first)["db"]} <= first.secrets
    assert not first.repeatable


def test_stored_value_survives_a_move_and_a_renamed_object(render):
    first = render({"t.yaml": DB})
    moved = render({"t.yaml": None, "far/u.yaml": DB}, first.generated)
    assert (moved.generated, moved.repeatable) == (first.generated, True)
    renamed = render({"far/u.env": "NAME=other"}, moved.generated)
    assert passwords(renamed) == {"other": passwords(first)["db"]}


def test_a_given_value_replaces_the_stored_one(render):
    stored = render({"t.yaml": DB}).generated
    stored |= render({"t.env": f"P={OLD}"}, stored).generated
    assert passwords(render({"t.env": None}, stored)) == {"db": OLD}


def test_copies_of_a_template_keep_their_own_values(render):
    first = render({"b.yaml": DB})
    both = render({"a.yaml": DB, "a.env": "NAME=copy"}, first.generated)
    assert passwords(both)["db"] == passwords(first)["db"] != passwords(both)["copy"]
    assert passwords(render({"b.yaml": None}, both.generated)) == {"copy": passwords(both)["copy"]}


def test_instances_keep_their_own_values_also_while_absent(render):
    def documents(state):
        return [
            instruction("ProcessTemplate", n, template=DB, parameters={"NAME": n}, state=state)
            for n in "ab"
        ]

    first = render({"p.yaml": documents("present")})
    assert len(set(passwords(first).values())) == 2
    assert render({"p.yaml": documents("absent")}, first.generated).generated == first.generated


def test_generated_name(render):
    source = template([config_map("job-${ID}", {})], ID={"from": "[a-z]{12}"})
    first = render({"t.yaml": source})
    assert bodies(first) == [config_map("job-" + "".join(first.generated.values()), {})]
    assert bodies(render({}, first.generated)) == bodies(first)
    gone = source | {
        "metadata": {"name": "bundle", "annotations": {"reconciler.dev/state": "absent"}}
    }
    (removed,) = bodies(render({"t.yaml": gone}, first.generated))
    assert removed["metadata"]["name"] == bodies(first)[0]["metadata"]["name"]


def as_data(text):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "data": {"p": text}}


RECOVERED = {
    "stringData": ([secret("db", p="${P}")], [secret("db", p=OLD)], OLD),
    "data": ([as_data("${P}")], [as_data(OLD)], OLD),
    "chosen by a person": ([secret("db", p="${P}")], [secret("db", p="a b!")], "a b!"),
    "env in another order": ([with_env(A="1", P="${P}")], [with_env(P=OLD, A="2")], OLD),
    "renamed container": ([with_env(P="${P}")], [with_env("old", P=OLD)], OLD),
    "flag": ([with_args("-v", "--pw=${P}")], [with_args("--pw=x1", "-v", "-q")], "x1"),
    "next argument": ([with_args("--pw", "${P}")], [with_args("-v", "--pw", "x1", "-q")], "x1"),
    "url": (
        [secret("db", url="db://${U}:${P}@h")],
        [secret("db", url=f"db://userAB:{OLD}@h")],
        OLD,
    ),
    "one reveals another": (
        [secret("db", url="db://${U}:${P}@h", user="${U}")],
        [secret("db", url="db://ann:x:1@h", user="ann")],
        "x:1",
    ),
    "changed file": (
        [config_map("c", {"ini": "port=2\npassword=${P}\nnew=1\n"})],
        [config_map("c", {"ini": f"port=1\r\npassword={OLD}\r\n"})],
        OLD,
    ),
    "behind a generated name": (
        [secret("db-${N}", p="${P}"), config_map("c", {"secret": "db-${N}"})],
        [secret("db-abc", p=OLD), config_map("c", {"secret": "db-abc"})],
        OLD,
    ),
}


def source_of(objects):
    others = {"U": {"from": "user[A-Z]{2}"}, "N": {"from": "[a-z]{3}"}}
    return {"t.yaml": template(objects, P=PASSWORD, **others)}


def value_of_p(result):
    return next(value for key, value in result.generated.items() if key.startswith("P."))


@pytest.mark.parametrize("case", RECOVERED)
def test_adoption_recovers_the_value(render, kubectl, namespace, case):
    objects, live, expected = RECOVERED[case]
    kubectl.apply(*live, namespace=namespace)
    result = render(source_of(objects))
    assert value_of_p(result) == expected
    assert expected in result.secrets


INDIRECT = {"name": "P", "valueFrom": {"secretKeyRef": {"name": "x", "key": "p"}}}
REFUSED = {
    "different values": (
        [secret("db", p="${P}"), with_env(P="${P}")],
        [secret("db", p=OLD), with_env(P="dummyOther")],
    ),
    "cannot be read back": (
        [secret("db", url="db://u:${P}@new")],
        [secret("db", url=f"u:{OLD}@old")],
    ),
    "may hold a value": ([with_env(P="${P}")], [pod({"name": "main", "env": [INDIRECT]})]),
}


@pytest.mark.parametrize("message", REFUSED)
def test_adoption_refuses_to_rotate(render, kubectl, namespace, message):
    objects, live = REFUSED[message]
    kubectl.apply(*live, namespace=namespace)
    with pytest.raises(ReconcilerError, match=f"{message}.*Give P the value") as caught:
        render(source_of(objects))
    assert "dummy" not in str(caught.value)
    assert render({"t.env": f"P={OLD}"}).manifests


def test_a_new_key_of_an_existing_object_is_drawn(render, kubectl, namespace):
    kubectl.apply(secret("db", other=OLD), with_env(A=OLD), namespace=namespace)
    result = render(source_of([secret("db", other="x", p="${P}"), with_env(P="${P}")]))
    assert value_of_p(result) != OLD
    assert not result.warnings


def test_a_new_parameter_in_the_apps_own_text_is_drawn_with_a_warning(render, kubectl, namespace):
    live = config_map("c", {"ini": "port=1\n"}, labels={"reconciler.dev/app": "shop"})
    kubectl.apply(live, namespace=namespace)
    result = render(source_of([config_map("c", {"ini": "port=1\npassword=${P}\n"})]))
    assert "newly generated value for P" in str(result.warnings[0])


@pytest.mark.parametrize("broken", [{"kind": ["Secret"]}, {"apiVersion": None}, {"metadata": 1}])
def test_a_malformed_object_is_reported_and_not_looked_up(render, broken):
    with pytest.raises(ReconcilerError, match=r"objects\[0\]: .*must be"):
        render(source_of([secret("db", p="${P}") | broken]))


def test_adoption_looks_under_the_name_that_an_edit_gives(render, kubectl, namespace):
    kubectl.apply(secret("orders", password=OLD), secret("db", password="x"), namespace=namespace)
    rename = Edit(target="Secret/db", action="put", key="metadata.name", value="orders")
    assert passwords(render({"t.yaml": DB}, edits=(rename,))) == {"orders": OLD}


def test_adoption_refuses_to_choose_between_hashed_copies(render, kubectl, namespace):
    copies = secret("db-td45t2m7tg", password=OLD), secret("db-f6b4tm4959", password="x")
    kubectl.apply(*copies, namespace=namespace)
    with pytest.raises(ReconcilerError, match="hold different values for P"):
        render({"t.yaml": DB}, append_hash=True)


def test_adoption_recovers_a_value_that_a_router_takes(render, kubectl, namespace):
    source = source_of([instruction("Router", "edge", statsPassword="${P}")])
    assert value_of_p(render(source)) != OLD
    kubectl.apply(secret("edge-credentials", **{"stats-password": OLD}), namespace=namespace)
    assert value_of_p(render(source)) == OLD


NAMED = [secret("db-${N}", p="${P}")]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("db-abc", {}),
        ("db-abc-td45t2m7tg", {"append_hash": True}),
    ],
)
def test_adoption_asks_for_a_generated_name(render, kubectl, namespace, name, settings):
    kubectl.apply(secret(name, p=OLD), namespace=namespace)
    with pytest.raises(ReconcilerError, match=f"{name} may be its object.*give N the value"):
        render(source_of(NAMED), **settings)
    assert value_of_p(render({"t.env": "N=abc"}, **settings)) == OLD
    assert value_of_p(render({"t.env": "N=new"}, **settings)) != OLD


def test_a_name_is_drawn_beside_objects_that_cannot_be_its_own(render, kubectl, namespace):
    others = secret("db-far", p=OLD)
    others["metadata"]["labels"] = {"reconciler.dev/app": "other"}
    ours = secret("db-own", p=OLD)
    kubectl.apply(others, ours, secret("db-1234"), config_map("db-abc", {}), namespace=namespace)
    assert value_of_p(render(source_of(NAMED) | {"plain.yaml": ours})) != OLD
    with pytest.raises(ReconcilerError, match="db-far may be its object"):
        render({}, adopt=True)


def test_a_second_instance_draws_a_name_beside_the_first(render, kubectl, namespace):
    source = template([secret("db-${N}", p="${P}")], P=PASSWORD, N={"from": "[a-z]{12}"})
    first = render({"b.yaml": instruction("ProcessTemplate", "b", template=source)})
    kubectl.apply(*bodies(first), namespace=namespace)
    both = render({"a.yaml": instruction("ProcessTemplate", "a", template=source)}, first.generated)
    assert len({secret_text(body, "p") for body in bodies(both)}) == 2


def test_a_name_from_an_earlier_holder_leads_to_other_values(render, kubectl, namespace):
    first = render(source_of([config_map("a-${N}", {})]))
    (name,) = first.generated.values()
    kubectl.apply(secret(f"db-{name}", p=OLD), namespace=namespace)
    assert value_of_p(render(source_of(NAMED), first.generated)) == OLD


def test_a_template_with_no_objects_generates_nothing(tmp_path):
    source = template([], P=PASSWORD) | {"labels": {"a": "${P}"}}
    assert rendered(tmp_path, {"t.yaml": source}).generated == {}
