"""The figures of a function-learning study."""

from anysampler import Plot, Study


def figures(study: Study) -> dict[str, Plot]:
    return {}
