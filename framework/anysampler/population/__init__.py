"""Populations: any model of one person, made hierarchical."""
