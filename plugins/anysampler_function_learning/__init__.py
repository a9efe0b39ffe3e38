"""Human function learning: ALM, EXAM and their hybrid."""

from anysampler import hookimpl
from anysampler_function_learning.response_rules import ALM, EXAM, Hybrid

__all__ = ["ALM", "EXAM", "Hybrid"]


@hookimpl
def anysampler_models() -> dict[str, type]:
    return {"alm": ALM, "exam": EXAM, "hybrid": Hybrid}
