"""The IAT as a race between the correct and the wrong response."""

from dataclasses import replace

from hsdt.data.responses import BY_ACCURACY
from hsdt.models.choices import Task
from hsdt.models.iat import IatScores
from hsdt.models.race import Race


class IatErrors(IatScores, Race):
    name = "iat"
    title = "IAT racing-diffusion model with errors"
    biased = False

    def __init__(self, window: tuple[float, float], corrections: bool, equal_nondecision: bool):
        super().__init__(Task(BY_ACCURACY, window, corrections, uniform_lapse_end=window[1]))
        self.equal_nondecision = equal_nondecision
        by_block = ["threshold", "drift", "drift_error", *["nondecision"] * (not equal_nondecision)]
        self.parameters = tuple(
            replace(parameter, formula="block") if parameter.name in by_block else parameter
            for parameter in self.parameters
        )

    def describe(self) -> str:
        return (
            f"{super().describe()} Caution, ease and non-decision scores are the incompatible "
            "minus compatible differences in threshold, the correct response's drift and "
            "non-decision time."
        )
