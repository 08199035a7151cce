"""Running tool calls: validation, dispatch, timeouts and the ledger."""
