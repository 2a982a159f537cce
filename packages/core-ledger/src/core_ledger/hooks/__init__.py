"""A coding agent's hooks, which capture and recall by themselves. `setup` installs them."""

from core_ledger.hooks._hook import run_and_exit

__all__ = ["run_and_exit"]
