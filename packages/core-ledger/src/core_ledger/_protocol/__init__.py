"""What the server and `RemoteLedger` agree on: routes, records as JSON, and errors. It needs no extra."""
