"""`check` and `recover`, which put the kit to work on a config."""
