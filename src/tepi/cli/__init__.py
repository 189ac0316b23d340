"""The `tepi` command."""
