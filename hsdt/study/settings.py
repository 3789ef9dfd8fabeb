"""The sampler's settings from the keywords of the Python API."""

from collections.abc import Mapping

from hsdt.engine.tuning import Sampling
from hsdt.errors import InputError, format_option
from hsdt.options import to_mapping, validated

SamplingOptions = Sampling | Mapping[str, object] | None


def resolve_sampling(seed: int, sampling: SamplingOptions = None) -> Sampling:
    """The settings that the `seed` and `sampling` keywords give together."""
    settings = validated(Sampling, {"seed": seed} | to_mapping("sampling", sampling))
    if "seed" in to_mapping("sampling", sampling) and seed not in (settings.seed, Sampling().seed):
        raise InputError(
            f"{format_option('seed', seed)} conflicts with the seed {settings.seed} in sampling. "
            "Give only one of them."
        )
    return settings
