from core_ledger.cli import main

main(prog_name="core-ledger")
