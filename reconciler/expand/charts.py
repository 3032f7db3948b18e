"""A chart that a definition names, wherever it is kept, and the values that it is given."""

import posixpath
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from reconciler.expand.marking import is_within
from reconciler.expand.places import override_for
from reconciler.expand.recipe import Opener
from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import dig, parse_path
from reconciler.model.objects import FieldPath, Manifest, Obj, Origin
from reconciler.render import checkout
from reconciler.render.encrypted.documents import Decrypted, map_leaves
from reconciler.render.helm import release
from reconciler.render.helm.charts import Chart
from reconciler.render.helm.dependencies import add_missing
from reconciler.render.interface import Rendered, Request
from reconciler.settings.repo_url import is_url
from reconciler.settings.schema import App, Helm

_LONGEST_LIST = 1000


@dataclass(frozen=True)
class Hidden:
    """A secret among a recipe's values."""

    value: Any = field(repr=False)


@dataclass(frozen=True)
class ChartSource:
    """A folder of a repo, or with `remote` a chart of a repository or registry."""

    place: App = field(default_factory=App)
    path: str = "."
    remote: Helm | None = None

    @classmethod
    def of_remote(cls, remote: Helm, url: str, root: App) -> "ChartSource":
        """`url` is what the definition names: the repository, or in a registry the chart."""
        if not (mirror := override_for(url, root)):
            return cls(remote=remote)
        name = re.split("[:@]", posixpath.basename(remote.chart or ""))[0]
        if is_url(mirror):
            # The source's login is for its own server.
            return cls(remote=Helm(name, mirror, remote.version))
        return cls(App(repo=mirror), "." if Path(mirror, "Chart.yaml").is_file() else name)

    @property
    def app(self) -> App:
        """The settings by which the engine knows where the objects come from."""
        if self.remote:
            return App(helm=Helm(self.remote.chart, self.remote.repo))
        return replace(self.place, path=(self.path,))

    def load(self, request: Request, files_of: Opener) -> Chart:
        if self.remote:
            return release.load_remote(replace(request, app=replace(request.app, helm=self.remote)))
        root = files_of(self.place)
        folder = checkout.resolve(root, root, self.path)
        if not (folder / "Chart.yaml").is_file():
            raise ReconcilerError(f"there is no chart at {self.path}", remedy="Check the path.")
        chart = Chart(Origin(checkout.name_of(root, folder / "Chart.yaml")))
        chart.add_folder(root, folder)
        add_missing(chart, replace(request, root=root))
        return chart


def installed(chart: Chart, name: str, values: Obj, request: Request) -> Rendered:
    values = map_leaves(values, lambda v: Decrypted(v.value) if isinstance(v, Hidden) else v)
    app = replace(request.app, helm=Helm(release=name, values=values))
    return release.render_chart(chart, replace(request, app=app), is_whole_app=True)


def is_packaged_crd(manifest: Manifest) -> bool:
    """From the chart's `crds/`, as opposed to its templates."""
    folders = manifest.origin.file.split("/")[:-1]
    is_crd = manifest.body["kind"] == "CustomResourceDefinition"
    return is_crd and "crds" in folders and "templates" not in folders


def hidden(value: Any) -> Any:
    return map_leaves(value, lambda leaf: leaf if leaf is None else Hidden(leaf))


def values_at(manifest: Manifest, *path: str | int) -> Any:
    """A part of a definition, with what was decrypted or substituted from a Secret still known."""

    def marked(value: Any, at: FieldPath) -> Any:
        if is_within(at, manifest.secret_paths):
            return hidden(value)
        if isinstance(value, dict):
            return {name: marked(child, (*at, name)) for name, child in value.items()}
        if isinstance(value, list):
            return [marked(child, (*at, index)) for index, child in enumerate(value)]
        return value

    return marked(dig(manifest.body, *path), path)


def set_value(values: Obj, name: str, value: Any) -> Obj:
    """As `helm --set` does it, which makes the lists that it needs."""
    try:
        path = parse_path(name)
    except ValueError as error:
        raise ReconcilerError(str(error)) from None
    if any(isinstance(step, int) and not 0 <= step < _LONGEST_LIST for step in path):
        raise ReconcilerError(f"an index in {name} is not between 0 and {_LONGEST_LIST}")
    if not isinstance(path[0], str):
        raise ReconcilerError(f"{name} does not start with a name")
    result: Obj = _set(values, path, value)
    return result


def _set(tree: Any, path: FieldPath, value: Any) -> Any:
    if not path:
        return value
    step, inner = path[0], _set(dig(tree, path[0]), path[1:], value)
    if isinstance(step, str):
        return {**(tree if isinstance(tree, dict) else {}), step: inner}
    items = tree if isinstance(tree, list) else []
    return [*(items + [None] * step)[:step], inner, *items[step + 1 :]]


def typed(text: str) -> Any:
    """The value that `helm --set` makes of a text."""
    if text.startswith("{") and text.endswith("}"):
        return [typed(item) for item in re.split(r"(?<!\\),", text[1:-1]) if item]
    words = {"true": True, "false": False, "null": None}
    if text.lower() in words:
        return words[text.lower()]
    return int(text) if re.fullmatch(r"0|-?[1-9]\d{0,17}", text) else re.sub(r"\\(.)", r"\1", text)
