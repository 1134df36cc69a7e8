"""`estimator_node`, with its camera and its diagnostics."""
