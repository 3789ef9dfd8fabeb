"""High-threshold and process-dissociation models, as trees over detection data."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hsdt.arrays import Floats
from hsdt.errors import InputError, format_option
from hsdt.models.counts import Values
from hsdt.models.eqn import Branch
from hsdt.models.tree import ProcessingTree

TITLES = {
    "1htm": "one-high-threshold model",
    "2htm": "two-high-threshold model",
    "pd": "process-dissociation model",
}
_MEANINGS = {
    "detect_signal": "chance that a signal is detected",
    "detect_noise": "chance that noise is detected as such",
    "guess": "chance of guessing yes when nothing is detected",
    "controlled": "chance that the stimulus controls the response (C)",
    "automatic": "chance of a yes when control fails (A)",
    "unsure": "chance that an undetected item gets the middle rating",
}
Factors = tuple[tuple[str, bool], ...]


class HighThreshold(ProcessingTree):
    has_roc = True

    def __init__(self, name: str, scale: Sequence[str], restrictions: Sequence[str] = ()) -> None:
        if name == "pd" and len(scale) > 2:
            raise InputError("Process dissociation takes yes/no responses; for ratings, fit 2htm.")
        self.scale = tuple(scale)
        self._meanings = dict(_MEANINGS)
        detect = {"signal": "detect_signal", "noise": "detect_noise" if name == "2htm" else None}
        if name == "pd":
            detect = dict.fromkeys(detect, "controlled")
        self._guess = "automatic" if name == "pd" else "guess"
        branches = [b for tree, parameter in detect.items() for b in self._tree(tree, parameter)]
        categories = {"noise": self.scale, "signal": self.scale}
        super().__init__(name, TITLES[name], branches, restrictions, self._meanings, categories)
        detecting = ("detect", "controlled")
        self.bias = tuple(p.name for p in self.parameters if not p.name.startswith(detecting))

    def _tree(self, tree: str, detect: str | None) -> list[Branch]:
        paths = self._ratings("detected", tree == "signal", ((detect, True),)) if detect else []
        undetected: Factors = ((detect, False),) if detect else ()
        if len(self.scale) % 2:
            paths.append((self.scale[len(self.scale) // 2], (*undetected, ("unsure", True))))
            undetected += (("unsure", False),)
        for yes in (True, False):
            paths += self._ratings("guessed", yes, (*undetected, (self._guess, yes)))
        return [Branch(tree, category, factors) for category, factors in paths]

    def _ratings(self, state: str, yes: bool, path: Factors) -> list[tuple[str, Factors]]:
        """A state's ratings on one side, each taken in turn from the surest inwards."""
        side = (self.scale[::-1] if yes else self.scale)[: len(self.scale) // 2]
        paths = []
        for step, category in enumerate(side[:-1], start=1):
            # Only the surest rating differs by side; four ratings cannot spare even that for both.
            sided = step == 1 and not (len(self.scale) == 4 and state == "detected")
            name = f"{state}_{'yes' if yes else 'no'}_1" if sided else f"{state}_{step}"
            which = "the surest rating" if step == 1 else f"rating {step} from the end, if no surer"
            answer = ("yes" if yes else "no") if sided else "answer"
            self._meanings[name] = f"chance that a {state} {answer} gets {which}"
            paths.append((category, (*path, (name, True))))
            path += ((name, False),)
        return [*paths, (side[-1], path)]

    def roc(self, values: Values, false_alarms: Floats) -> Floats:
        if len(self.scale) == 2 and self._guess in values:
            ends = [
                self._rates({**values, self._guess: 0 * values[self._guess] + g}) for g in (0, 1)
            ]
            points = np.concatenate(ends, axis=-1)
        else:
            points = self._rates(values)
        noise, signal = points.reshape(2, -1, points.shape[-1])
        # The line starts at the first point if that has no false alarms, otherwise at the origin.
        curves = [
            np.interp(false_alarms, np.r_[-1e-12, f, 1 + 1e-12], np.r_[0, h, 1])
            for f, h in zip(noise, signal, strict=True)
        ]
        return np.reshape(curves, (*points.shape[1:-1], len(false_alarms)))

    def _rates(self, values: Values) -> Floats:
        """[noise or signal, ..., criterion], from the strictest criterion."""
        rows = pd.MultiIndex.from_product(
            [["noise", "signal"], self.scale[:0:-1]], names=["tree", "category"]
        )
        wide = {name: value[..., None] for name, value in values.items()}
        chances = self.probabilities(wide, rows.to_frame(index=False).astype("category"))
        return np.cumsum(np.split(chances, 2, axis=-1), axis=-1)

    def remedy(self) -> str:
        if len(self.scale) > 2 or self.name != "2htm":
            return super().remedy()
        return (
            "This model needs ratings, or several bias conditions as in 'guess ~ condition'. "
            "Without them, fit 1htm, or add "
            f"{format_option('restrictions', ['detect_signal = detect_noise'])}."
        )
