"""The `core-ledger` command. A hook runs at every prompt, so it goes round the other commands' imports."""

import sys


def main() -> None:
    if sys.argv[1:2] == ["hook"] and {"-h", "--help"}.isdisjoint(sys.argv):
        from core_ledger.hooks import run_and_exit

        run_and_exit(sys.argv[2:])
    from core_ledger import cli

    cli.main(prog_name="core-ledger")


if __name__ == "__main__":
    main()
