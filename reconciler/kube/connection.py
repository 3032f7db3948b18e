"""One cluster, ready for use: its client, its discovery and its name."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from reconciler.kube.client import Client
from reconciler.kube.discovery import Discovery
from reconciler.settings.schema import Cluster


@dataclass(frozen=True)
class Connection:
    cluster: Cluster
    client: Client
    discovery: Discovery

    @classmethod
    async def open(cls, cluster: Cluster) -> "Connection":
        """Loads credentials; sends no request."""
        client = await Client.connect(cluster)
        return cls(cluster, client, Discovery(client))

    @property
    def name(self) -> str:
        """The configured name, or else the host with `.` and `:` made safe."""
        host = urlsplit(self.client.login.credentials.host).netloc
        return self.cluster.name or re.sub(r"\W", "_", host)

    @property
    def default_namespace(self) -> str:
        return self.client.login.credentials.namespace
