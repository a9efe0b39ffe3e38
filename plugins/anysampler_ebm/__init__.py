"""The event-based model of disease progression."""

from anysampler import hookimpl
from anysampler_ebm.model import EventBased

__all__ = ["EventBased"]


@hookimpl
def anysampler_models() -> dict[str, type]:
    return {"ebm": EventBased}
