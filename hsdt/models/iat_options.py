"""The choices that define an IAT model."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from hsdt.data.iat_exclusions import IatExclusions
from hsdt.errors import InputError
from hsdt.models.iat import IatRace
from hsdt.models.iat_errors import IatErrors
from hsdt.models.iat_published import PublishedRace
from hsdt.models.specification import Priors, Specification, specify
from hsdt.options import Options


class IatModel(Options):
    spec: Literal["default", "published"] = Field("default", description="default or published")
    equal_nondecision: bool = Field(False, description="one non-decision time for all blocks")
    all_blocks: bool = Field(False, description="model the single-task blocks too")

    errors: Literal["dropped", "first", "corrected"] = Field(
        "dropped", description="dropped; or modelled, timed to the first or the corrected press"
    )

    @property
    def published(self) -> bool:
        return self.spec == "published"

    def exclusions(self) -> dict[str, object]:
        """Where its exclusions depart from the usual ones."""
        return {"fast_responders": False} if self.published else {}

    def specification(
        self,
        rules: IatExclusions,
        formulas: str | Sequence[str],
        priors: Priors,
        responses: tuple[str, ...] = ("a", "b"),
    ) -> Specification:
        window = (rules.fastest, rules.slowest)
        if not self.published and self.errors != "dropped":
            family = IatErrors(window, self.errors == "corrected", self.equal_nondecision)
            return specify(family, formulas, priors)
        if not self.published:
            return specify(IatRace(window, responses, self.equal_nondecision), formulas, priors)
        if formulas or priors or self.equal_nondecision or self.errors != "dropped":
            raise InputError(
                "The published specification is fixed: it takes no formula, prior, errors or "
                "equal non-decision time. Use the default specification for those."
            )
        return specify(PublishedRace(window, responses), (), {})
