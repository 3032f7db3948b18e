"""Finds a cluster and proves who we are, through the `kubernetes` package's loaders."""

import os
import ssl
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Obj
from reconciler.settings.schema import Cluster


@dataclass(frozen=True)
class Credentials:
    host: str
    tls: ssl.SSLContext
    authorization: str = field(default="", repr=False)
    namespace: str = "default"
    server_name: str | None = None
    proxy: str | None = field(default=None, repr=False)
    # Seconds after which they should be loaded again; None when they cannot change.
    lifetime: float | None = None
    # The same credentials as a self-contained kubeconfig.
    kubeconfig: Obj = field(default_factory=dict, repr=False)


def load_credentials(cluster: Cluster) -> Credentials:
    """Blocks, so call it in a thread."""
    from kubernetes.client import Configuration
    from kubernetes.config import ConfigException, kube_config

    files = str(cluster.kubeconfig or os.environ.get("KUBECONFIG") or Path.home() / ".kube/config")
    found = Configuration()
    with tempfile.TemporaryDirectory() as private:
        try:
            loader = kube_config._get_kube_config_loader(
                filename=files, active_context=cluster.context, temp_file_path=private
            )
            loader.load_and_set(found)
        except ConfigException as error:
            raise ReconcilerError(f"cannot use the kubeconfig {files}: {error}") from None
        tls = ssl.create_default_context(cafile=found.ssl_ca_cert)
        if found.cert_file:
            tls.load_cert_chain(found.cert_file, found.key_file)
    return Credentials(
        host=cluster.host or found.host,
        tls=tls,
        authorization=found.api_key.get("BearerToken", ""),
        namespace=loader.current_context["context"].get("namespace") or "default",
    )
