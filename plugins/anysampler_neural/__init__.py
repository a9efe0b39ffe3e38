"""The `neural` sampler. Only `training` needs JAX, and nothing imports that until a network is trained."""

from anysampler import hookimpl
from anysampler_neural.sampler import Neural


@hookimpl
def anysampler_samplers() -> dict[str, type]:
    return {"neural": Neural}
