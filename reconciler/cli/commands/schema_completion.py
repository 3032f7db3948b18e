"""`schema` and `completion`: what editors and shells need to know about us."""

import click


@click.command()
@click.argument(
    "of", type=click.Choice(["config", "documents"], case_sensitive=False), default="config"
)
def schema(of: str) -> None:
    """Print a JSON Schema for editors.

    `config` describes the config file; `documents`, Selection, ProcessTemplate and Router.
    """
    from reconciler.cli.output import say_json
    from reconciler.render.json_schema import documents_schema
    from reconciler.settings.json_schema import config_schema

    say_json(config_schema() if of == "config" else documents_schema())


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print a shell's completion script.

    \b
    bash, zsh:  eval "$(reconciler completion bash)"
    fish:       reconciler completion fish | source
    """
    from click.shell_completion import BashComplete, FishComplete, ZshComplete

    completer = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}[shell]
    click.echo(
        completer(context.find_root().command, {}, "reconciler", "_RECONCILER_COMPLETE").source()
    )
