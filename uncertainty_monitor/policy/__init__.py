"""Every reason to slow or stop, and the mode and the speed limit that follow."""
