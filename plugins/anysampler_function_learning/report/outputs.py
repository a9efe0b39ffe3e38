"""Where the report joins the model. Its modules load late, as they need pandas and matplotlib."""

from collections.abc import Mapping

from anysampler import Columns, Data, Params, Plot, Rng, Study
from anysampler_function_learning.model.learner import Learner
from anysampler_function_learning.report.cells import tables


class ReportedLearner(Learner):
    def tables(self, p: Params, data: Data, rng: Rng) -> Mapping[str, Columns]:
        return tables(self, p, data, rng)

    def study_tables(self, study: Study) -> Mapping[str, Columns]:
        from anysampler_function_learning.report.averages import Averages

        return Averages(study).tables()

    def figures(self, study: Study) -> Mapping[str, Plot]:
        from anysampler_function_learning.report.figures import figures

        return figures(study)
