"""The Quad model of IAT errors, with bias overcome on target trials only."""

from collections.abc import Sequence

from hsdt.data.quad import CATEGORIES
from hsdt.models.eqn import Branch
from hsdt.models.tree import ProcessingTree

_MEANINGS = {
    "AC_good": "chance that the association of target1 with good is activated",
    "AC_bad": "chance that the association of target2 with bad is activated",
    "D": "chance that the correct response is detected",
    "G": "chance of guessing the key for good",
    "OB": "chance that a detected response overcomes an activated association",
}


def quad_model(restrictions: Sequence[str] = ()) -> ProcessingTree:
    branches = []
    for tree, (correct, error) in CATEGORIES.items():
        block, stimulus = tree.split("_")
        associated_with_good = stimulus in ("target1", "good")
        association = "AC_good" if associated_with_good else "AC_bad"
        is_target, conflict = stimulus.startswith("target"), block == "incompatible"
        on_good_key = associated_with_good != (is_target and conflict)

        active, idle = (association, True), (association, False)
        paths = [
            (correct, [idle, ("D", True)]),
            (correct, [idle, ("D", False), ("G", on_good_key)]),
            (error, [idle, ("D", False), ("G", not on_good_key)]),
        ]
        if conflict and is_target:
            paths += [
                (correct, [active, ("D", True), ("OB", True)]),
                (error, [active, ("D", True), ("OB", False)]),
                (error, [active, ("D", False)]),
            ]
        else:
            paths.append((error if conflict else correct, [active]))
        branches += [Branch(tree, category, tuple(factors)) for category, factors in paths]
    return ProcessingTree("quad", "Quad model", branches, restrictions, _MEANINGS, CATEGORIES)
