"""Every other message that the monitor reads or writes."""
