"""`recorder_node`, with its subscriptions."""
