"""Templates, Routers and certificates for tests, and a render of them."""

import json
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from reconciler.render.interface import Request
from reconciler.render.pipeline import render
from reconciler.settings.schema import App

PASSWORD = {"from": "[a-zA-Z0-9]{16}"}


def template(objects, name="bundle", **parameters):
    """Each parameter is its default, or its fields; `from` implies `generate`."""
    declared = [
        {"name": key}
        | (value if isinstance(value, dict) else {"value": value})
        | ({"generate": "expression"} if isinstance(value, dict) and "from" in value else {})
        for key, value in parameters.items()
    ]
    head = {"apiVersion": "template.openshift.io/v1", "kind": "Template"}
    return head | {"metadata": {"name": name}, "parameters": declared, "objects": objects}


def config_map(name, data, /, **metadata):
    metadata = {"name": name, **metadata}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def secret(name, /, **texts):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": texts}


def instruction(kind, name, /, annotations=None, **spec):
    metadata = {"name": name} | ({"annotations": annotations} if annotations else {})
    return {"apiVersion": "reconciler.dev/v1", "kind": kind, "metadata": metadata, "spec": spec}


def write(root, files):
    """Each file is bytes, text, one document or a list of them; None removes it."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
            continue
        if isinstance(content, dict | list):
            documents = content if isinstance(content, list) else [content]
            content = "\n---\n".join(json.dumps(document, indent=1) for document in documents)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def rendered(root, files, view=None, **settings):
    write(root, files)
    return render(Request(root, App(**{"name": "shop", "namespace": "shop"} | settings), view=view))


def bodies(result):
    return [manifest.body for manifest in result.manifests]


def by_name(result):
    return {f"{body['kind']}/{body['metadata']['name']}": body for body in bodies(result)}


def certificate(host="*.apps.example.test", passphrase=None):
    """A new self-signed certificate and its key, as PEM."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, host)])
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days=1))
    lock = passphrase and serialization.BestAvailableEncryption(passphrase)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, lock or serialization.NoEncryption()
    )
    return builder.sign(key, hashes.SHA256()).public_bytes(pem).decode(), private.decode()


class SandboxView:
    """What a render may ask of a cluster, answered by the sandbox."""

    def __init__(self, kubectl, stored=()):
        self.kubectl, self.stored = kubectl, dict(stored)

    def generated(self):
        return self.stored

    def names(self, api_version, kind, namespace):
        found = self.kubectl.json("get", kind, "-n", namespace)["items"]
        return [each["metadata"]["name"] for each in found]

    def get(self, api_version, kind, namespace, name):
        prefix = "api" if api_version == "v1" else "apis"
        path = f"/{prefix}/{api_version}/namespaces/{namespace}/{kind.lower()}s/{name}"
        return json.loads(self.kubectl("get", "--raw", path, check=False) or "null")
