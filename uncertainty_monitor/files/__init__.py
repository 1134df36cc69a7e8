"""Writing files so that nothing is lost: checksums and temporary folders."""
