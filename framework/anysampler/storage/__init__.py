"""The run folder: its format, its lock, and whose files are whose."""
