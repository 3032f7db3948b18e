"""The config, as frozen dataclasses. `load` fills them from a file; the CLI fills them from flags.

Durations are seconds. Every `Path` is absolute once loaded.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from reconciler.model.fields import parse_path
from reconciler.model.options import Options, State, parse_strategy

Seconds = Annotated[float, "duration"]
# One text or a list of them in the file.
Texts = Annotated[tuple[str, ...], "one or many"]

DEFAULT_RECORD_NAMESPACE = "reconciler-system"
# The key, in Config.apps, of an app given on the command line. No config file can use it.
AD_HOC = ""
NOT_IN_FILE = {"in_file": False}


@dataclass(frozen=True)
class Git:
    """How to reach a Git remote. Secrets come from files or the environment."""

    username: str = "git"
    token_file: Path | None = None
    token_env: str | None = None
    ca_file: Path | None = None
    ssh_key_file: Path | None = None
    known_hosts_file: Path | None = None
    allowed_signers_file: Path | None = None
    gpg_keys_file: Path | None = None
    submodules: bool = True
    timeout: Seconds = 120


@dataclass(frozen=True)
class Validation:
    fail_on_error: bool = True
    strict: bool = True
    version: str | None = None


@dataclass(frozen=True)
class Helm:
    """A remote or OCI chart when `chart` is set; otherwise settings for the app's own charts."""

    chart: str | None = None
    repo: str | None = None
    version: str | None = None
    release: str | None = None
    values: dict[str, Any] = field(default_factory=dict)
    values_files: Texts = ()
    username: str | None = None
    password_file: Path | None = None
    ca_file: Path | None = None
    plain_http: bool = False


@dataclass(frozen=True)
class Edit:
    action: Literal["put", "append", "update"]
    key: str
    value: Any = None
    target: str | dict[str, str] | None = None
    index: int | None = None
    curr_value: Any = None


@dataclass(frozen=True)
class HealthRule:
    """CEL expressions that judge one kind, in place of the built-in rule."""

    kind: str
    healthy: str
    group: str = ""
    progressing: str | None = None
    degraded: str | None = None
    suspended: str | None = None
    message: str | None = None


@dataclass(frozen=True)
class Window:
    """A time, starting at each moment of a cron schedule, in which commits may or may not land."""

    schedule: str
    duration: Seconds
    kind: Literal["allow", "deny"] = "allow"
    timezone: str = "UTC"
    # Who set it, if not the config. Of each one's allow windows, one must be open.
    imposed_by: str = field(default="", metadata=NOT_IN_FILE)


@dataclass(frozen=True)
class Lineage:
    """What sets a child app apart: it is defined by an object that another app renders."""

    # Names, from the configured app down to the parent.
    ancestors: tuple[str, ...]
    # The defining object, as messages name it.
    title: str = ""
    # How `expand` makes the objects; None for a child whose definition has gone.
    recipe: Any = field(default=None, repr=False)
    # Apps that go first where they can, though their failure does not stop this one.
    after: tuple[str, ...] = ()
    suspended: bool = False
    health: tuple[HealthRule, ...] = ()


Peer = Literal["flux", "argocd"]


@dataclass(frozen=True)
class App:
    name: str = ""  # In the file, the key under `apps`.

    repo: str = ""  # A Git URL or an absolute folder; empty for an app that is a remote chart.
    ref: str | None = None
    git: Git = Git()

    path: Texts = (".",)
    recursive: bool = True
    include: Texts = ()
    exclude: Texts = ()

    cluster: Texts = ()  # Empty for the default cluster.
    namespace: str | None = None
    record_namespace: str | None = None
    depends_on: Texts = ()
    renamed_from: str | None = None

    vars: dict[str, Any] = field(default_factory=dict)
    vars_files: Texts = ()  # Inside the repo.
    vault_password_file: Path | None = None
    sops_age_key_file: Path | None = None
    parameters: dict[str, str] = field(default_factory=dict)
    helm: Helm | None = None
    edits: tuple[Edit, ...] = ()

    expand: tuple[Peer, ...] = ()
    # From a URL that a child app's definition names, to the folder or mirror to read instead.
    source_overrides: dict[str, str] = field(default_factory=dict, metadata=NOT_IN_FILE)
    # While its children are being found: the commit that they read in place of `ref`.
    pin: str = field(default="", metadata=NOT_IN_FILE)
    lineage: Lineage | None = field(default=None, metadata=NOT_IN_FILE)

    adopt: bool = False
    approval: Literal["automatic", "manual"] = "automatic"
    self_heal: bool = True
    windows: tuple[Window, ...] = ()
    service_account: str | None = None  # `name` in the app's namespace, or `namespace/name`.
    on_error: Literal["stop", "continue"] = "stop"
    validate: Validation = Validation()
    wait_sleep: Seconds = 5

    # Defaults for the annotations of the same names.
    state: State = State.PRESENT
    strategy: Texts = ("apply",)
    recreate: bool = False
    prune: bool = True
    ignore: Texts = ()
    append_hash: bool = False
    wait: bool = True
    wait_timeout: Seconds = 120

    def defaults(self) -> Options:
        """Raises ValueError for a bad `strategy` or `ignore`."""
        return Options(
            state=self.state,
            strategy=parse_strategy(",".join(self.strategy)),
            recreate=self.recreate,
            prune=self.prune,
            ignore=tuple(map(parse_path, self.ignore)),
            append_hash=self.append_hash,
            wait=self.wait,
            wait_timeout=self.wait_timeout,
        )


@dataclass(frozen=True)
class Cluster:
    name: str = ""  # In the file, the key under `clusters`. Empty for the default cluster.

    kubeconfig: Path | None = None
    context: str | None = None
    host: str | None = None
    api_key: str | None = field(default=None, repr=False)
    api_key_file: Path | None = None
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    password_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    ssl_ca_cert: Path | None = None
    verify_ssl: bool | None = None  # None: as the kubeconfig says, and otherwise true.
    proxy: str | None = field(default=None, repr=False)
    no_proxy: str | None = None
    impersonate_user: str | None = None
    impersonate_groups: Texts = ()
    request_timeout: Seconds = 30

    namespaces: Texts = ()
    record_namespace: str | None = None
    vars: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Inventory:
    path: Path | None = None
    group_names: Literal["prefixed", "plain"] = "prefixed"


@dataclass(frozen=True)
class Webhook:
    secret_file: Path | None = None
    secret_env: str | None = None


Topic = Literal["failure", "recovery", "drift", "hold"]


@dataclass(frozen=True)
class Notification:
    """An Apprise URL, which holds a credential, and what is sent to it."""

    url_file: Path | None = None
    url_env: str | None = None
    events: tuple[Topic, ...] = ("failure", "recovery", "drift", "hold")


@dataclass(frozen=True)
class Page:
    """The token of the status page and its API. Without one, they answer only on loopback."""

    token_file: Path | None = None
    token_env: str | None = None


@dataclass(frozen=True)
class Only:
    """What `--app` and `--cluster` narrow a command to. Objects may still move to the others."""

    apps: frozenset[str] | None = None
    cluster: str | None = None


@dataclass(frozen=True)
class Config:
    interval: Seconds = 30
    schedule: str | None = None
    listen: str | None = None
    page: Page | None = None
    webhook: Webhook | None = None
    notifications: tuple[Notification, ...] = ()
    state_dir: Path | None = None
    record_namespace: str = DEFAULT_RECORD_NAMESPACE
    inventory: Inventory = Inventory()
    health: tuple[HealthRule, ...] = ()
    clusters: dict[str, Cluster] = field(default_factory=dict)
    apps: dict[str, App] = field(default_factory=dict)
    only: Only = field(default=Only(), metadata=NOT_IN_FILE)
