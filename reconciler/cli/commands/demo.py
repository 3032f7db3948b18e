"""`demo`: the whole story on a local cluster."""

import click


@click.command()
@click.option("--keep", is_flag=True, help="Leave the sandbox and the Git repo for you to try.")
def demo(keep: bool) -> None:
    """Deploy an example from Git to a local sandbox, change it, and see drift repaired."""
    import contextlib
    import shutil
    import tempfile
    from pathlib import Path

    from reconciler.cli.demo_steps import Demo
    from reconciler.sandbox import detached, tools
    from reconciler.sandbox.control_plane import Sandbox

    kubectl = tools.install(tools.CONTROL_PLANE, progress=True) / "kubectl"
    with contextlib.ExitStack() as stack:
        Demo.chapter(
            "Start a real Kubernetes control plane. Its node is simulated: no container runs."
        )
        if keep:
            folder = tools.cache_directory() / "demo"
            detached.down(folder)
            shutil.rmtree(folder, ignore_errors=True)
            stack.callback(detached.down, folder)
            kubeconfig = detached.up(folder)
        else:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="reconciler-")))
            kubeconfig = stack.enter_context(Sandbox(folder)).kubeconfig
        steps = Demo(folder, kubeconfig, kubectl)
        steps.tell()
        if keep:
            stack.pop_all()
            steps.invite()
