"""Arguments in, exit code out.

`main` names the commands, and `commands/` declares them. Longer work is in `one_shot` (plan and
sync), `renders`, `apps/`, `objects/`, `init/` and `demo_steps`. The other modules are shared.
"""
