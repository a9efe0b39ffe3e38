from anysampler import Uniform
from anysampler_function_learning import EXAM


class CautiousExam(EXAM):
    """Outside the trained range, it goes only a share `gain` of the way that EXAM would."""

    def priors(self, data):
        return super().priors(data) | {"gain": Uniform(0, 1)}

    def respond(self, p, m, x, trained):
        edge = super().respond(p, m, x.clip(trained[0], trained[-1]), trained)
        return edge + p["gain"] * (super().respond(p, m, x, trained) - edge)
