"""A configured app whose path holds the definition of that very path, as `flux bootstrap` writes.

That definition may patch, substitute, suspend or forbid pruning, so its child app takes over the
whole path, and the configured app keeps only what is needed to translate it.
"""

from dataclasses import replace

from reconciler.expand import kinds
from reconciler.expand.places import clean_path, is_own
from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import dig
from reconciler.model.objects import Key, Manifest
from reconciler.render.interface import Rendered
from reconciler.settings.schema import App
from reconciler.source.identity import locate

# The source that `flux bootstrap` makes for the repo that it is run on.
BOOTSTRAP = Key(kinds.SOURCES, "GitRepository", "flux-system", "flux-system")


def handed_over(rendered: Rendered, app: App) -> Rendered:
    prefix = locate(app.repo).prefix
    paths = {clean_path(f"{prefix}/{path}") for path in app.path}
    by_key = {Key.of(manifest.body): manifest for manifest in rendered.definitions}
    for key, manifest in by_key.items():
        url, path = _place(key, manifest, by_key)
        if paths == {clean_path(path)} and (url is None or is_own(url, app)):
            _refuse_lost_settings(app, key, manifest)
            helpers = [m for k, m in by_key.items() if k.group_kind not in kinds.APPS]
            settings = [m for m in rendered.manifests if m.body["kind"] in ("ConfigMap", "Secret")]
            definitions = (manifest, *helpers, *settings)
            return replace(rendered, manifests=(), warnings=(), definitions=definitions)
    return rendered


def _refuse_lost_settings(app: App, key: Key, manifest: Manifest) -> None:
    """The child builds the path anew, and would apply what these hold back."""
    for name in ("include", "exclude", "edits", "ignore"):
        if getattr(app, name):
            message = f"takes over the app's whole path, where its `{name}` would have no effect"
            remedy = f"Remove `{name}`, and say it in this definition or a kustomization."
            raise ReconcilerError(message, manifest.origin, key, remedy)


def _place(key: Key, manifest: Manifest, others: dict[Key, Manifest]) -> tuple[str | None, str]:
    """The URL is None for the repo that was bootstrapped, and empty where it is not known."""
    spec = manifest.body.get("spec")
    if key.group_kind == kinds.APPLICATION:
        return str(dig(spec, "source", "repoURL") or ""), str(dig(spec, "source", "path") or "")
    if key.group_kind != kinds.KUSTOMIZATION:
        return "", ""
    kind, name, namespace = (dig(spec, "sourceRef", f) for f in ("kind", "name", "namespace"))
    source = Key(kinds.SOURCES, str(kind), str(namespace or key.namespace), str(name))
    path = str(dig(spec, "path") or "")
    if source in others:
        return str(dig(others[source].body, "spec", "url") or ""), path
    return None if source == BOOTSTRAP else "", path
