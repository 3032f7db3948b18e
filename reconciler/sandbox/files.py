"""Where a sandbox keeps its files. It never replaces or removes one that it did not write."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from reconciler.model.errors import ReconcilerError

CONTEXT = "sandbox"


@dataclass(frozen=True, slots=True)
class Files:
    directory: Path

    @property
    def kubeconfig(self) -> Path:
        return self.directory / "kubeconfig"

    @property
    def state(self) -> Path:
        """Keys, data and logs, readable by the owner alone."""
        return self.directory / "sandbox-state"

    @property
    def pid(self) -> Path:
        """Names the process that keeps a detached sandbox running."""
        return self.state / "keeper.pid"

    @property
    def _mark(self) -> Path:
        return self.state / ".reconciler-sandbox"

    def exist(self) -> bool:
        return self._mark.exists()

    def create(self) -> None:
        self.remove()
        for path in (self.kubeconfig, self.state):
            if path.exists() or path.is_symlink():
                raise ReconcilerError(
                    f"{path} exists and is not a sandbox's", remedy="Choose another folder."
                )
        self.state.mkdir(mode=0o700)
        self._mark.touch()

    def remove(self) -> None:
        if self.exist():
            if _names_only_the_sandbox(self.kubeconfig):
                self.kubeconfig.unlink()
            shutil.rmtree(self.state)


def _names_only_the_sandbox(kubeconfig: Path) -> bool:
    """Goes by content, since kubectl rewrites the file and users add their own clusters to it."""
    import yaml

    try:
        clusters = yaml.safe_load(kubeconfig.read_bytes())["clusters"]
        return [cluster["name"] for cluster in clusters] == [CONTEXT]
    except (OSError, yaml.YAMLError, LookupError, TypeError):
        return False
