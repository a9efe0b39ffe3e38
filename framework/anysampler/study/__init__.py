"""Studies: a config and a table become many fits, a run folder and a result."""
