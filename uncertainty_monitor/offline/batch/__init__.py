"""One job over many bags, on all cores or on a cluster."""
