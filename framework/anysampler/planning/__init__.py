"""From a config and a table to the list of fits."""
