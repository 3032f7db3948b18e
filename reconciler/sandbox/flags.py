"""How etcd, the API server and the controller manager are configured, and why.

File names are relative to the sandbox's state folder, in which the programs run.
"""

from reconciler.sandbox.credentials import CONTROLLERS, NODE

# Only clients' requests are logged: the control plane's own would bury them.
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {"level": "None", "users": ["system:apiserver", CONTROLLERS, NODE]},
        {"level": "Metadata"},
    ],
}

_CONTROLLERS_OFF = (
    # The simulated node sends no heartbeats, and has no disks to attach.
    "node-lifecycle-controller",
    "persistentvolume-attach-detach-controller",
    # The API server refuses loopback addresses as endpoints, so these would fail and retry.
    "endpoints-controller",
    "endpointslice-controller",
)


def etcd(port: int, peer_port: int) -> list[str]:
    clients, peers = f"https://127.0.0.1:{port}", f"https://127.0.0.1:{peer_port}"
    # Without client certificates, any local user could read every Secret.
    tls = (
        "cert-file=server.crt",
        "key-file=server.key",
        "trusted-ca-file=ca.crt",
        "client-cert-auth",
    )
    return [
        "--data-dir=etcd",
        f"--listen-client-urls={clients}",
        f"--advertise-client-urls={clients}",
        f"--listen-peer-urls={peers}",
        f"--initial-advertise-peer-urls={peers}",
        f"--initial-cluster=default={peers}",
        *(f"--{side}{flag}" for side in ("", "peer-") for flag in tls),
        # A lone member elects itself, but only after this time-out.
        "--heartbeat-interval=20",
        "--election-timeout=100",
        "--unsafe-no-fsync",
        "--logger=zap",
        "--log-level=error",
    ]


def api_server(port: int, etcd_port: int, *, controllers: bool, audit: bool) -> list[str]:
    # Each of these plugins waits for a controller: to lift a taint, to make the default account.
    plugins_off = ["TaintNodesByCondition", *([] if controllers else ["ServiceAccount"])]
    auditing = [
        "--audit-policy-file=audit-policy.json",
        "--audit-log-path=audit.log",
        "--audit-log-maxsize=100000",  # MB: readers keep offsets, so it must not rotate
    ]
    return [
        "--bind-address=127.0.0.1",
        f"--secure-port={port}",
        "--tls-cert-file=server.crt",
        "--tls-private-key-file=server.key",
        f"--etcd-servers=https://127.0.0.1:{etcd_port}",
        "--etcd-cafile=ca.crt",
        "--etcd-certfile=server.crt",
        "--etcd-keyfile=server.key",
        "--client-ca-file=ca.crt",
        "--token-auth-file=tokens.csv",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://kubernetes.default.svc",
        "--service-account-key-file=accounts.key",
        "--service-account-signing-key-file=accounts.key",
        # Calls to the Services of webhooks and APIServices stay on loopback.
        "--service-cluster-ip-range=127.96.0.0/16",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--allow-privileged",
        "--profiling=false",
        f"--disable-admission-plugins={','.join(plugins_off)}",
        *(auditing if audit else []),
    ]


def controller_manager() -> list[str]:
    return [
        "--kubeconfig=controllers.kubeconfig",
        "--secure-port=0",
        "--leader-elect=false",
        "--feature-gates=WatchListClient=false",  # this etcd cannot serve it
        "--kube-api-qps=1000",
        "--kube-api-burst=2000",
        "--root-ca-file=ca.crt",
        "--service-account-private-key-file=accounts.key",
        "--flex-volume-plugin-dir=volume-plugins",  # the default is made under /usr
        f"--controllers=*,{','.join(f'-{name}' for name in _CONTROLLERS_OFF)}",
    ]
