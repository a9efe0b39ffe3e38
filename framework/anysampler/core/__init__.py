"""The four abstract classes, and the problem that binds a model to its data. Imports no other layer."""
