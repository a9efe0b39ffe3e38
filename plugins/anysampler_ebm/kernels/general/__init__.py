"""The kernels for any subtypes, kinds of biomarker, covariates and visits.

Those beside this package are a shortcut for one order of mixtures at one visit, which compiles none of these.
"""
