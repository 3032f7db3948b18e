"""The `spec` of a Router document. Field names are as users type them."""

import re
from dataclasses import dataclass, field
from typing import Literal

from reconciler.settings.schema import Edit

IMAGES = {
    "haproxy-router": "quay.io/openshift/origin-haproxy-router:4.20",
    # OKD 4 has no F5 router.
    "f5-router": "docker.io/openshift/origin-f5-router:v3.11",
}

_PORT = re.compile(r"([0-9]{1,5})(?::([0-9]{1,5}))?(?:/(tcp|udp))?", re.IGNORECASE)


@dataclass(frozen=True)
class ExternalHost:
    """The F5 BIG-IP that an `f5-router` configures."""

    host: str
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    httpVserver: str | None = None
    httpsVserver: str | None = None
    partitionPath: str | None = None
    insecure: bool = False
    privateKeyFile: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class RouterSpec:
    state: Literal["present", "absent"] = "present"
    type: Literal["haproxy-router", "f5-router"] = "haproxy-router"
    workload: Literal["Deployment", "DeploymentConfig"] = "Deployment"
    image: str | None = None
    latestImages: bool = False
    replicas: int = 1
    selector: dict[str, str] | str | None = None
    labels: dict[str, str] | str | None = None
    ports: tuple[str | int, ...] = ("80:80", "443:443")
    hostNetwork: bool = True
    serviceAccount: str = "router"
    defaultCert: str | None = field(default=None, repr=False)
    certFile: str | None = None
    keyFile: str | None = field(default=None, repr=False)
    cacertFile: str | None = None
    statsUser: str = "admin"
    statsPassword: str | None = field(default=None, repr=False)
    statsPort: int = 1936
    extendedValidation: bool = True
    externalHost: ExternalHost | None = None
    edits: tuple[Edit, ...] = ()


@dataclass(frozen=True, slots=True)
class Port:
    container: int
    host: int | None = None
    protocol: str = "TCP"


def check(spec: RouterSpec) -> None:
    """Raises ValueError for values that have the right types and still cannot work."""
    if spec.type == "f5-router" and not spec.externalHost:
        raise ValueError("type f5-router needs externalHost")
    if spec.type != "f5-router" and spec.externalHost:
        raise ValueError("externalHost needs type: f5-router")
    if spec.replicas < 0:
        raise ValueError("replicas cannot be negative")
    if not 1 <= spec.statsPort <= 65535:
        raise ValueError("statsPort must be from 1 to 65535")
    if not spec.statsUser or ":" in spec.statsUser:
        raise ValueError("statsUser cannot be empty or hold a colon")
    if spec.statsPassword == "":
        raise ValueError("statsPassword is empty. Leave it out to have one generated.")


def ports_of(spec: RouterSpec) -> list[Port]:
    """Raises ValueError."""
    ports = [_port(str(text).strip(), spec.hostNetwork) for text in spec.ports]
    taken = [(port.container, port.protocol) for port in (*ports, Port(spec.statsPort))]
    if twice := [number for number, protocol in taken if taken.count((number, protocol)) > 1]:
        raise ValueError(f"port {twice[0]} is used twice in ports and statsPort")
    if not ports:
        raise ValueError("ports is empty. Leave it out for 80 and 443.")
    return ports


def _port(text: str, host_network: bool) -> Port:
    match = _PORT.fullmatch(text)
    if not match or not all(1 <= int(number) <= 65535 for number in match.groups()[:2] if number):
        raise ValueError(f"port {text!r} is not CONTAINER or CONTAINER:HOST, each from 1 to 65535")
    port = Port(int(match[1]), int(match[2]) if match[2] else None, (match[3] or "tcp").upper())
    if host_network and port.host not in (None, port.container):
        raise ValueError(
            f"both sides of port {text} must agree on the host's network. "
            "Make them equal, or set hostNetwork: false."
        )
    return port


def label_map(given: dict[str, str] | str | None) -> dict[str, str]:
    """A mapping, or `a=1,b=2` as on a command line. Raises ValueError."""
    if not isinstance(given, str):
        return dict(given or {})
    pairs = [item.partition("=") for item in given.split(",") if item.strip()]
    if not all(name.strip() and equals for name, equals, _ in pairs):
        raise ValueError(f"{given!r} is not of the form name=value,name=value")
    return {name.strip(): value.strip() for name, _, value in pairs}
