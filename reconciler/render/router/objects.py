"""The objects of one router. Nothing here reads a file or a cluster."""

import base64
from dataclasses import dataclass, field

from reconciler.model.objects import Obj
from reconciler.render.router.certificate import Certificate
from reconciler.render.router.spec import IMAGES, Port, RouterSpec, label_map, ports_of

WORKLOADS = {"Deployment": "apps/v1", "DeploymentConfig": "apps.openshift.io/v1"}
STATS_PASSWORD_KEY = "stats-password"

_RBAC = "rbac.authorization.k8s.io"
_CERTIFICATE_DIR = "/etc/pki/tls/private"
_F5_KEY_DIR = "/etc/secret-volume"
_F5_KEY = "router.pem"
_F5_PASSWORD_KEY = "external-host-password"


@dataclass(frozen=True)
class Router:
    name: str
    namespace: str
    spec: RouterSpec
    stats_password: str = field(default="", repr=False)
    certificate: Certificate | None = None
    f5_key: str | None = field(default=None, repr=False)
    # An adopted workload's literal passwords. The server refuses a value beside a valueFrom.
    to_blank: frozenset[str] = frozenset()

    @property
    def certs_secret(self) -> str:
        return f"{self.name}-certs"

    @property
    def credentials_secret(self) -> str:
        """Apart from the certificate, because OpenShift may be the one that writes that."""
        return f"{self.name}-credentials"

    @property
    def binding(self) -> str:
        return f"router-{self.name}-role"

    @property
    def labels(self) -> dict[str, str]:
        return {"router": self.name, **label_map(self.spec.labels)}

    @property
    def pod_selector(self) -> dict[str, str]:
        """A Deployment's selector is immutable, so the other labels stay out of it."""
        return {"router": self.labels["router"]}


def objects_of(router: Router) -> list[Obj]:
    """Raises ValueError."""
    # Routers may share the account, so it says nothing of any one of them.
    account = _named(router, "v1", "ServiceAccount", router.spec.serviceAccount)
    own = [_binding(router), *_secrets(router), _service(router), _workload(router)]
    labelled = [{**obj, "metadata": {**obj["metadata"], "labels": router.labels}} for obj in own]
    return [account, *labelled]


def every_possible_part(router: Router) -> list[Obj]:
    """Names alone, whatever options the router was made with."""
    return [
        _named(router, "v1", "ServiceAccount", router.spec.serviceAccount),
        {name: _binding(router)[name] for name in ("apiVersion", "kind", "metadata")},
        _named(router, "v1", "Secret", router.credentials_secret),
        _named(router, "v1", "Secret", router.certs_secret),
        _named(router, "v1", "Service", router.name),
        *(_named(router, api, kind, router.name) for kind, api in WORKLOADS.items()),
    ]


def _named(router: Router, api_version: str, kind: str, name: str) -> Obj:
    metadata = {"name": name, "namespace": router.namespace}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata}


def _binding(router: Router) -> Obj:
    account = {"name": router.spec.serviceAccount, "namespace": router.namespace}
    return {
        "apiVersion": f"{_RBAC}/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": router.binding},
        "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": "system:router"},
        "subjects": [{"kind": "ServiceAccount", **account}],
    }


def _secrets(router: Router) -> list[Obj]:
    f5 = router.spec.externalHost
    credentials = {
        STATS_PASSWORD_KEY: router.stats_password,
        _F5_PASSWORD_KEY: f5.password if f5 else None,
        _F5_KEY: router.f5_key,
    }
    secrets = [_secret(router, router.credentials_secret, "Opaque", credentials)]
    if certificate := router.certificate:
        files: dict[str, str | None] = {"tls.crt": certificate.bundle, "tls.key": certificate.key}
        secrets.append(_secret(router, router.certs_secret, "kubernetes.io/tls", files))
    return secrets


def _secret(router: Router, name: str, kind: str, texts: dict[str, str | None]) -> Obj:
    data = {key: base64.b64encode(text.encode()).decode() for key, text in texts.items() if text}
    return {**_named(router, "v1", "Secret", name), "type": kind, "data": data}


def _service(router: Router) -> Obj:
    service = _named(router, "v1", "Service", router.name)
    if not router.certificate:
        serving = {"service.beta.openshift.io/serving-cert-secret-name": router.certs_secret}
        service["metadata"]["annotations"] = serving
    ports = [
        {
            "name": f"{port.container}-{port.protocol.lower()}",
            "port": port.container,
            "targetPort": port.container,
            "protocol": port.protocol,
        }
        for port in (*ports_of(router.spec), Port(router.spec.statsPort))
    ]
    return {**service, "spec": {"selector": router.pod_selector, "ports": ports}}


def _workload(router: Router) -> Obj:
    kind = router.spec.workload
    # A new pod cannot start beside the old one that holds its node's ports.
    rolling = {"maxSurge": 0, "maxUnavailable": "25%"}
    spec: Obj = {"replicas": router.spec.replicas}
    if kind == "Deployment":
        spec["selector"] = {"matchLabels": router.pod_selector}
        spec["strategy"] = {"type": "RollingUpdate", "rollingUpdate": rolling}
    else:
        spec["selector"] = router.pod_selector
        spec["strategy"] = {"type": "Rolling", "rollingParams": rolling}
        spec["triggers"] = [{"type": "ConfigChange"}]
    spec["template"] = _pod(router)
    return {**_named(router, WORKLOADS[kind], kind, router.name), "spec": spec}


def _pod(router: Router) -> Obj:
    certs: Obj = {"secretName": router.certs_secret}
    if not router.certificate:
        certs["optional"] = True  # Plain Kubernetes issues no serving certificate.
    pod: Obj = {
        "serviceAccountName": router.spec.serviceAccount,
        "hostNetwork": router.spec.hostNetwork,
        "dnsPolicy": "ClusterFirstWithHostNet" if router.spec.hostNetwork else "ClusterFirst",
        "containers": [_container(router)],
        "volumes": [{"name": "server-certificate", "secret": certs}],
    }
    if router.f5_key:
        key = {
            "secretName": router.credentials_secret,
            "items": [{"key": _F5_KEY, "path": _F5_KEY}],
        }
        pod["volumes"].append({"name": "external-host-key", "secret": key})
    if nodes := label_map(router.spec.selector):
        pod["nodeSelector"] = nodes
    return {"metadata": {"labels": router.labels}, "spec": pod}


def _container(router: Router) -> Obj:
    spec = router.spec
    mounts = {"server-certificate": _CERTIFICATE_DIR}
    if router.f5_key:
        mounts["external-host-key"] = _F5_KEY_DIR
    ports: list[Obj] = [
        {"containerPort": port.container, "protocol": port.protocol}
        | ({"hostPort": port.host} if port.host else {})
        for port in ports_of(spec)
    ]
    container = {
        "name": "router",
        "image": spec.image or IMAGES[spec.type],
        "imagePullPolicy": "Always" if spec.latestImages else "IfNotPresent",
        "env": _environment(router),
        "ports": [*ports, {"name": "stats", "containerPort": spec.statsPort, "protocol": "TCP"}],
        "resources": {"requests": {"cpu": "100m", "memory": "256Mi"}},
        "volumeMounts": [
            {"name": name, "mountPath": path, "readOnly": True} for name, path in mounts.items()
        ],
    }
    if spec.externalHost:
        return container  # The F5 router serves nothing that could be probed.
    probes = {"livenessProbe": "/healthz", "readinessProbe": "/healthz/ready"}
    return container | {name: _probe(spec, path) for name, path in probes.items()}


def _probe(spec: RouterSpec, path: str) -> Obj:
    # The node's firewall may close the stats port on its outer address.
    host = {"host": "localhost"} if spec.hostNetwork else {}
    return {"httpGet": {**host, "path": path, "port": spec.statsPort}, "initialDelaySeconds": 10}


def _environment(router: Router) -> list[Obj]:
    spec = router.spec
    http, https = _web_ports(spec)
    plain: dict[str, str | None] = {
        "ROUTER_SERVICE_NAME": router.name,
        "ROUTER_SERVICE_NAMESPACE": router.namespace,
        "ROUTER_SERVICE_HTTP_PORT": str(http),
        "ROUTER_SERVICE_HTTPS_PORT": str(https),
        "DEFAULT_CERTIFICATE_DIR": _CERTIFICATE_DIR,
        "DEFAULT_CERTIFICATE_PATH": f"{_CERTIFICATE_DIR}/tls.crt" if router.certificate else None,
        "EXTENDED_VALIDATION": str(spec.extendedValidation).lower(),
        "STATS_PORT": str(spec.statsPort),
        "STATS_USERNAME": spec.statsUser,
    }
    hidden = {"STATS_PASSWORD": STATS_PASSWORD_KEY}
    if f5 := spec.externalHost:
        plain |= {
            "ROUTER_EXTERNAL_HOST_HOSTNAME": f5.host,
            "ROUTER_EXTERNAL_HOST_USERNAME": f5.username,
            "ROUTER_EXTERNAL_HOST_HTTP_VSERVER": f5.httpVserver,
            "ROUTER_EXTERNAL_HOST_HTTPS_VSERVER": f5.httpsVserver,
            "ROUTER_EXTERNAL_HOST_PARTITION_PATH": f5.partitionPath,
            "ROUTER_EXTERNAL_HOST_INSECURE": str(f5.insecure).lower(),
            "ROUTER_EXTERNAL_HOST_PRIVKEY": f"{_F5_KEY_DIR}/{_F5_KEY}" if router.f5_key else None,
        }
        hidden |= {"ROUTER_EXTERNAL_HOST_PASSWORD": _F5_PASSWORD_KEY} if f5.password else {}
    else:
        plain["ROUTER_LISTEN_ADDR"] = f"0.0.0.0:{spec.statsPort}"
        plain["ROUTER_METRICS_TYPE"] = "haproxy"
    secret = router.credentials_secret
    variables: list[Obj] = [{"name": name, "value": text} for name, text in plain.items() if text]
    return variables + [
        {"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}}
        | ({"value": ""} if name in router.to_blank else {})
        for name, key in hidden.items()
    ]


def _web_ports(spec: RouterSpec) -> tuple[int, int]:
    """80 and 443 keep their meaning in any order; other numbers are HTTP first, then HTTPS."""
    numbers = [port.container for port in ports_of(spec) if port.protocol == "TCP"]
    others = (number for number in numbers if number not in (80, 443))
    http, https = (usual if usual in numbers else next(others, usual) for usual in (80, 443))
    return http, https
