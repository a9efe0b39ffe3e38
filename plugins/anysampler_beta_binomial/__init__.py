"""The hierarchical beta-binomial."""

from anysampler import hookimpl
from anysampler_beta_binomial.model import BetaBinomial

__all__ = ["BetaBinomial"]


@hookimpl
def anysampler_models() -> dict[str, type]:
    return {"beta-binomial": BetaBinomial}
