"""Generated manifests in a Git repo: a ServiceAccount, ConfigMap, Service and Deployment a file."""

import subprocess
from pathlib import Path

NAMESPACE = "bench"

_COMPONENT = """\
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {name}
  labels: {{app: {name}, edition: "{edition}"}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {name}
  labels: {{app: {name}, edition: "{edition}"}}
data:
  greeting: "hello {setting}"
  workers: "4"
---
apiVersion: v1
kind: Service
metadata:
  name: {name}
  labels: {{app: {name}, edition: "{edition}"}}
spec:
  selector: {{app: {name}}}
  ports:
    - {{name: http, port: 80, targetPort: 8080}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {name}
  labels: {{app: {name}, edition: "{edition}"}}
spec:
  replicas: 1
  selector:
    matchLabels: {{app: {name}}}
  template:
    metadata:
      labels: {{app: {name}}}
    spec:
      serviceAccountName: {name}
      containers:
        - name: main
          image: example.test/{name}:1.0
          ports:
            - containerPort: 8080
          envFrom:
            - configMapRef: {{name: {name}}}
          resources:
            requests: {{cpu: 10m, memory: 32Mi}}
"""


def component(number: int, edition: int = 0, setting: int = 0) -> str:
    return _COMPONENT.format(name=f"part-{number}", edition=edition, setting=setting)


class Workload:
    """`manifests` is also a chart's templates folder, so every tool reads the same files."""

    def __init__(self, folder: Path, objects: int = 0) -> None:
        self.repo = folder / "repo"
        self.manifests = self.repo / "templates"
        self.manifests.mkdir(parents=True)
        (self.repo / "Chart.yaml").write_text("apiVersion: v2\nname: bench\nversion: 0.1.0\n")
        self._components = objects // 4
        self._edition = self._setting = 0
        self._git("init", "--quiet", "--initial-branch=main")
        self.change_all()

    def change_all(self) -> None:
        self._edition += 1
        for number in range(self._components):
            self.file(number).write_text(component(number, self._edition))
        self.commit()

    def change_one(self, number: int = 0) -> str:
        """Returns the ConfigMap's new greeting."""
        self._setting += 1
        self.file(number).write_text(component(number, self._edition, self._setting))
        self.commit()
        return f"hello {self._setting}"

    def remove_accounts(self) -> None:
        """One object leaves each file."""
        for file in self.manifests.iterdir():
            file.write_text(file.read_text().partition("---\n")[2])
        self.commit()

    def file(self, number: int) -> Path:
        return self.manifests / f"part-{number}.yaml"

    def commit(self) -> None:
        self._git("add", "--all")
        author = ("-c", "user.name=Bench", "-c", "user.email=bench@example.com")
        self._git(*author, "commit", "--quiet", "--allow-empty", "--message", "Change")

    def _git(self, *args: str) -> None:
        subprocess.run(["git", "-c", "gc.auto=0", *args], cwd=self.repo, check=True)
