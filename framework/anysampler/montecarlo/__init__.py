"""The methods that the samplers are built from."""
