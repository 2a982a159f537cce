"""The ledger on a large namespace of real text, beside another installation."""
