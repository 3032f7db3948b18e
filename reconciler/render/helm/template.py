"""One run of `helm template`, against the gateway when there is a cluster."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import orjson

from reconciler.formats.yaml_writer import dump
from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import dig
from reconciler.model.objects import CRD, Key, Obj, Origin
from reconciler.render import programs
from reconciler.render.helm import errors, gateway
from reconciler.render.helm.charts import SUBCHARTS, Chart
from reconciler.render.helm.output import Objects, files_of, objects_in

# Two are the most that a chart needs, unless it makes up kinds at random.
_MAX_ROUNDS = 5


@dataclass(frozen=True)
class Target:
    release: str
    namespace: str
    kube_version: str | None = None
    api_versions: tuple[str, ...] | None = None  # None to render without a cluster.


@dataclass(frozen=True)
class Input:
    """What varies between the runs of one render."""

    archive: bytes
    values: Obj
    answer: gateway.Answer
    flags: tuple[str, ...] = ()


class Template:
    def __init__(self, chart: Chart, target: Target) -> None:
        self._chart, self._target = chart, target
        self._apis = set(target.api_versions or ())
        self._rounds = 0

    def render(self, given: Input) -> Objects:
        while True:
            try:
                output = self._run(given)
            except programs.ProgramFailed as failure:
                # Whether a kind will exist is for the plan to say: the app may bring its CRD.
                if self._learn(errors.unserved_kinds(failure.stderr)):
                    continue
                raise self._explain(failure.stderr) from None
            objects = objects_in(output, self._chart, self._target.release)
            # `helm install` creates `crds/` first, so templates see those kinds from the start.
            if not self._learn(set(_kinds_in_crds(objects))):
                return objects

    def _learn(self, kinds: set[str]) -> bool:
        self._rounds += 1 if (new := kinds - self._apis) else 0
        self._apis |= new | {kind.rpartition("/")[0] for kind in new}
        return bool(new) and self._target.api_versions is not None and self._rounds <= _MAX_ROUNDS

    def _run(self, given: Input) -> bytes:
        target = self._target
        flags = ["--include-crds", f"--namespace={target.namespace}", *given.flags]
        flags += [f"--kube-version={target.kube_version}"] if target.kube_version else []
        if target.api_versions is None or not target.kube_version:
            return run(target.release, given.archive, given.values, flags, self._chart.origin)
        # Helm 3 reads these flags even when it has a server.
        flags += [f"--api-versions={entry}" for entry in sorted(self._apis)]
        api = gateway.Api(target.kube_version, self._apis, given.answer)
        with gateway.serving(api) as kubeconfig:
            return run(
                target.release, given.archive, given.values, flags, self._chart.origin, kubeconfig
            )

    def _explain(self, stderr: str) -> ReconcilerError:
        message, origin = errors.said(stderr), self._chart.origin
        if place := errors.place(message):
            (file,) = files_of(self._chart, [place[0]]).values()
            if file in map(self._chart.place_of, self._chart.files):
                origin = Origin(file, place[1])
        return ReconcilerError(f"helm failed: {message}", origin)


def run(
    release: str,
    archive: bytes,
    values: Obj,
    flags: Sequence[str],
    origin: Origin | None,
    kubeconfig: Obj | None = None,
) -> bytes:
    files = {"chart.tgz": archive}
    if kubeconfig:
        files["kubeconfig"] = orjson.dumps(kubeconfig)
        flags = [*flags, "--kubeconfig=kubeconfig", "--dry-run=server", "--burst-limit=1000"]
        flags += ["--qps=100000", "--disable-openapi-validation"]
    with programs.staged(files, files) as (folder, descriptors):
        return programs.run(
            "helm",
            ["template", "--values=-", *flags, "--", release, "./chart.tgz"],
            cwd=folder,
            stdin=dump(values).encode(),
            origin=origin,
            pass_fds=descriptors,
        )


def _kinds_in_crds(objects: Objects) -> Iterator[str]:
    for (source, _, _), manifest in objects.items():
        body = manifest.body
        if Key.of(body).group_kind == CRD and re.match(f"[^/]+/{SUBCHARTS}crds/", source):
            group, kind = dig(body, "spec", "group"), dig(body, "spec", "names", "kind")
            versions = dig(body, "spec", "versions")
            for version in versions if isinstance(versions, list) else ():
                if dig(version, "served"):
                    yield f"{group}/{dig(version, 'name')}/{kind}"
