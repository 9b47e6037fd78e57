"""Pure functions that turn facts into findings, each with its cause and the next command."""
