"""Arguments in, exit code out.

`main` names the commands, and `commands/` declares them. Longer work is in `one_shot` (plan and
sync), `renders`, `gather_hosts`, `demo_steps`, `apps/`, `objects/` and `init/`. The rest is shared.
"""
