"""The network, its likelihood and its simulator. Nothing here knows of the report."""
