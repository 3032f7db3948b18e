import base64
import json

import pytest

from reconciler.model.errors import ReconcilerError
from tests.support.openshift import (
    SandboxView,
    bodies,
    by_name,
    certificate,
    instruction,
    rendered,
    secret,
    template,
    write,
)

CERT, KEY = certificate()
CA, OTHER_KEY = certificate("ca.example.test")
FILES = {"tls.crt": CERT, "tls.key": KEY, "ca.crt": CA, "f5.key": OTHER_KEY}
OWN = {"certFile": "tls.crt", "keyFile": "tls.key", "cacertFile": "ca.crt"}
F5 = {
    "host": "f5.example.test",
    "username": "operator",
    "password": "dummy-f5-password",
    "httpVserver": "plain",
    "httpsVserver": "secure",
    "partitionPath": "/Shop",
    "insecure": True,
    "privateKeyFile": "f5.key",
}


def router(name="edge", /, **spec):
    return instruction("Router", name, **spec)


@pytest.fixture
def render(tmp_path):
    write(tmp_path, FILES)
    return lambda *documents, **settings: rendered(tmp_path, {"r.yaml": [*documents]}, **settings)


def pod_of(result, kind="Deployment"):
    return by_name(result)[f"{kind}/edge"]["spec"]["template"]


def container_of(result):
    return pod_of(result)["spec"]["containers"][0]


def environment(result):
    """What the container would see."""
    found = {}
    for variable in container_of(result)["env"]:
        if source := variable.get("valueFrom", {}).get("secretKeyRef"):
            found[variable["name"]] = texts(result, source["name"])[source["key"]]
        else:
            found[variable["name"]] = variable["value"]
    return found


def texts(result, name):
    data = by_name(result)[f"Secret/{name}"]["data"]
    return {key: base64.b64decode(value).decode() for key, value in data.items()}


def test_defaults(render):
    result = render(router())
    found = by_name(result)
    assert set(found) == {
        "ServiceAccount/router",
        "ClusterRoleBinding/router-edge-role",
        "Secret/edge-credentials",
        "Service/edge",
        "Deployment/edge",
    }
    binding = found["ClusterRoleBinding/router-edge-role"]
    assert binding["roleRef"]["name"] == "system:router"
    assert binding["subjects"] == [
        {"kind": "ServiceAccount", "name": "router", "namespace": "shop"}
    ]
    assert list(found["Service/edge"]["metadata"]["annotations"].values()) == ["edge-certs"]
    assert [port["port"] for port in found["Service/edge"]["spec"]["ports"]] == [80, 443, 1936]
    assert pod_of(result)["spec"]["hostNetwork"] is True
    (password,) = result.generated.values()
    assert environment(result).items() >= {
        ("ROUTER_SERVICE_NAME", "edge"),
        ("ROUTER_SERVICE_NAMESPACE", "shop"),
        ("DEFAULT_CERTIFICATE_DIR", "/etc/pki/tls/private"),
        ("EXTENDED_VALIDATION", "true"),
        ("STATS_USERNAME", "admin"),
        ("STATS_PASSWORD", password),
    }
    assert password in result.secrets and password not in json.dumps(bodies(result))


def test_options(render):
    ports = {"ports": ["8080:80", 8443], "hostNetwork": False, "statsPort": 9000}
    placing = {"replicas": 3, "selector": "region=infra", "labels": {"tier": "edge"}}
    result = render(
        router(image="own:1", latestImages=True, statsPassword="dummy-pw", **ports, **placing)
    )
    container = container_of(result)
    assert (container["image"], container["imagePullPolicy"]) == ("own:1", "Always")
    numbers = [(port["containerPort"], port.get("hostPort")) for port in container["ports"]]
    assert numbers == [(8080, 80), (8443, None), (9000, None)]
    assert container["readinessProbe"]["httpGet"] == {"path": "/healthz/ready", "port": 9000}
    assert pod_of(result)["spec"]["nodeSelector"] == {"region": "infra"}
    assert pod_of(result)["metadata"]["labels"] == {"router": "edge", "tier": "edge"}
    assert by_name(result)["Deployment/edge"]["spec"]["replicas"] == 3
    seen = environment(result)
    assert (seen["ROUTER_SERVICE_HTTP_PORT"], seen["ROUTER_SERVICE_HTTPS_PORT"]) == ("8080", "8443")
    assert seen["STATS_PASSWORD"] == "dummy-pw" and not result.generated
    assert "dummy-pw" in result.secrets


def test_f5(render):
    result = render(router(type="f5-router", externalHost=F5))
    prefix = "ROUTER_EXTERNAL_HOST_"
    seen = {n.removeprefix(prefix): v for n, v in environment(result).items() if prefix in n}
    assert seen == {
        "HOSTNAME": "f5.example.test",
        "USERNAME": "operator",
        "PASSWORD": F5["password"],
        "HTTP_VSERVER": "plain",
        "HTTPS_VSERVER": "secure",
        "PARTITION_PATH": "/Shop",
        "INSECURE": "true",
        "PRIVKEY": "/etc/secret-volume/router.pem",
    }
    assert texts(result, "edge-credentials")["router.pem"] == OTHER_KEY
    assert {F5["password"], OTHER_KEY} <= result.secrets
    assert F5["password"] not in json.dumps(bodies(result))


def test_certificate_is_joined_in_order_however_it_was_saved(render, tmp_path):
    fixed = {"statsPassword": "dummy-pw"}
    clean = render(router(**OWN, **fixed))
    assert texts(clean, "edge-certs") == {"tls.crt": CERT + KEY + CA, "tls.key": KEY}
    assert KEY in clean.secrets
    windows = {name: "\ufeff" + text.strip().replace("\n", "\r\n") for name, text in FILES.items()}
    write(tmp_path, windows | {"all.pem": CERT + KEY + CA})
    for spec in (OWN, {"defaultCert": "all.pem"}, {"defaultCert": CERT + KEY + CA}):
        result = render(router(**spec, **fixed))
        assert texts(result, "edge-certs") == texts(clean, "edge-certs")
        assert pod_of(result) == pod_of(clean)
    assert pod_of(render(router(defaultCert=CA + OTHER_KEY, **fixed))) != pod_of(clean)
    assert pod_of(render(router(**OWN, statsPassword="dummy-new"))) != pod_of(clean)


def test_edits_go_to_the_workload_unless_targeted(render):
    variable = {"name": "ROUTER_THREADS", "value": "8"}
    edits = [
        {"action": "append", "key": "spec.template.spec.containers[0].env", "value": variable},
        {"action": "put", "key": "spec.minReadySeconds", "value": 5},
        {"action": "put", "key": "spec.type", "value": "NodePort", "target": "Service"},
    ]
    result = render(router(edits=edits))
    service = by_name(result)["Service/edge"]["spec"]
    assert environment(result)["ROUTER_THREADS"] == "8"
    assert service["type"] == "NodePort" and "minReadySeconds" not in service


def absent(result):
    def state(body):
        return body["metadata"].get("annotations", {}).get("reconciler.dev/state")

    return {name for name, body in by_name(result).items() if state(body) == "absent"}


def test_absent_removes_every_part_and_reads_no_file(render):
    result = render(router(state="absent", certFile="gone.crt", keyFile="gone.key"))
    made = by_name(render(router(**OWN))).keys()
    assert absent(result) == by_name(result).keys() == made | {"DeploymentConfig/edge"}
    assert not result.generated


def test_an_account_in_use_stays(render):
    user = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "user"}}
    user["spec"] = {"template": {"spec": {"serviceAccountName": "router"}}}
    for other in (router("other"), user):
        assert "ServiceAccount/router" not in absent(render(router(state="absent"), other))
    assert "ServiceAccount/default" not in absent(
        render(router(state="absent", serviceAccount="default"))
    )


def test_routers_share_an_account(render):
    early = router("early", labels={"a": "b"}, annotations={"reconciler.dev/wave": "-1"})
    result = render(router(), early)
    (account,) = [body for body in bodies(result) if body["kind"] == "ServiceAccount"]
    assert account["metadata"]["annotations"] == {"reconciler.dev/wave": "-1"}
    assert len(set(result.generated.values())) == 2
    own = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "router"}}
    own["imagePullSecrets"] = [{"name": "pull"}]
    assert by_name(render(router(), own))["ServiceAccount/router"] == own


def test_router_in_a_template(render):
    assert "Deployment/edge" in by_name(render(template([router("${N}")], N="edge")))


REFUSED = [
    ({"replica": 2}, r"r.yaml:8: Router edge: spec.replica: unknown key. Did you mean 'replicas'"),
    ({"externalHost": {"host": "h", "user": "u"}}, "Did you mean 'username'"),
    ({"externalHost": {}}, "externalHost.host: is required"),
    ({"edits": [{"action": "put", "key": "a", "vaule": 1}]}, r"edits\[0\].vaule.*'value'"),
    ({"edits": [{"action": "set", "key": "a"}]}, r"edits\[0\].action: must be 'put'"),
    ({"edits": [{"action": "put", "key": "spec.x[3]"}]}, r"r.yaml:1: edits\[0\].*matches nothing"),
    ({"workload": "deploymentconfig"}, "Did you mean 'DeploymentConfig'"),
    ({"replicas": "many"}, "replicas: must be a valid integer"),
    ({"labels": {"a": 1}}, "labels.a: must be text"),
    ({"statsPassword": 1234}, "statsPassword: must be text"),
    ({"statsUser": "a:b"}, "colon"),
    ({"selector": "infra"}, "name=value"),
    ({"ports": ["80:8080"]}, "must agree"),
    ({"ports": ["http"]}, "is not CONTAINER"),
    ({"ports": [1936]}, "used twice"),
    ({"type": "f5-router"}, "needs externalHost"),
    ({"externalHost": F5}, "needs type"),
    ({"certFile": "tls.crt"}, "together"),
    (OWN | {"defaultCert": "tls.crt"}, "not both"),
    (OWN | {"keyFile": "f5.key"}, r"does not match the certificate CN=\*"),
    (OWN | {"keyFile": "gone.key"}, "r.yaml:1: gone.key: cannot be read"),
    (OWN | {"keyFile": "../tls.key"}, "outside the repo"),
    (OWN | {"keyFile": "r.yaml"}, "keyFile is not PEM"),
    (OWN | {"keyFile": certificate(passphrase=b"dummy")[1]}, "passphrase"),
    ({"defaultCert": "tls.crt"}, "one private key, not 0"),
    ({"defaultCert": "tls.key"}, "missing or damaged"),
]


@pytest.mark.parametrize(("spec", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_refused(render, spec, message):
    with pytest.raises(ReconcilerError, match=message) as caught:
        render(router(**spec))
    assert "dummy" not in str(caught.value) and "BEGIN PRIVATE" not in str(caught.value)


@pytest.mark.parametrize(
    "spec",
    [
        {},
        OWN | {"ports": ["8080:80", "53/udp"], "hostNetwork": False, "selector": {"a": "b"}},
        {"workload": "DeploymentConfig"},
        {"type": "f5-router", "externalHost": F5},
    ],
)
def test_the_api_server_accepts_it(render, kubectl, namespace, spec):
    objects = bodies(render(router(**spec), namespace=namespace))
    listing = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    output = kubectl("apply", "--server-side", "--dry-run=server", "-f", "-", input=listing)
    assert len(output.splitlines()) == len(objects)


def test_stats_password_is_stored_or_recovered(render, kubectl, namespace):
    def password(stored=()):
        result = render(router(), namespace=namespace, view=SandboxView(kubectl, stored))
        assert list(result.generated.values()) == [environment(result)["STATS_PASSWORD"]]
        return environment(result)["STATS_PASSWORD"]

    first = render(router(), namespace=namespace)
    assert password(first.generated) == environment(first)["STATS_PASSWORD"] != password()
    view = SandboxView(kubectl, first.generated)
    given = render(router(statsPassword="dummy0"), namespace=namespace, view=view)
    assert password(first.generated | given.generated) == "dummy0"
    kubectl.apply(secret("edge-credentials", **{"stats-password": "dummy1"}), namespace=namespace)
    assert password() == "dummy1"
    old = by_name(render(router(workload="DeploymentConfig"), namespace=namespace))
    workload = old["DeploymentConfig/edge"]
    literal = [{"name": "STATS_PASSWORD", "value": "dummy2"}]
    workload["spec"]["template"]["spec"]["containers"][0]["env"] = literal
    kubectl.apply(workload)
    assert password() == "dummy2"


def test_stats_password_is_recovered_from_a_renamed_workload(render, kubectl, namespace):
    renamed = router(edits=[{"action": "put", "key": "metadata.name", "value": "old"}])
    workload = by_name(render(renamed, namespace=namespace))["Deployment/old"]
    literal = [{"name": "STATS_PASSWORD", "value": "dummy3"}]
    workload["spec"]["template"]["spec"]["containers"][0]["env"] = literal
    kubectl.apply(workload)
    result = render(renamed, namespace=namespace, view=SandboxView(kubectl))
    assert list(result.generated.values()) == ["dummy3"]
