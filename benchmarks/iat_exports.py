"""Default fits of the real exports as they are, and with their errors modelled.

Usage: python benchmarks/iat_exports.py DATA_FOLDER [NAME...] [--errors]
Prints each fit's convergence, its scores' reliabilities, and their correlations with any
explicit measure.
"""

import argparse
import tarfile
import tempfile
from pathlib import Path

import pandas as pd
from measure import core_seconds

import hsdt

SCORES = ["caution", "ease", "nondecision"]
parser = argparse.ArgumentParser()
parser.add_argument("folder", type=Path)
parser.add_argument("names", nargs="*")
parser.add_argument("--errors", action="store_true")
arguments = parser.parse_args()
folder, scratch = arguments.folder.resolve(), tempfile.TemporaryDirectory()


def measure(path, expression):
    table = pd.read_csv(folder / path).rename(columns=str.casefold)
    return table.eval(expression).groupby(table["participant"].astype(str)).first()


with tarfile.open(folder / "psychopy_hussey/raw_csv.tar.gz") as archive:
    archive.extractall(scratch.name, filter="data")
psychopy = {
    "columns": {
        "block": "target1+blocks.thisN",
        "rt": "requiredResponse.rt",
        "error": "feedbackResponse.rt",
        "response": "requiredResponse",
    },
    "blocks": {
        "compatible": "Chinese* [2356]",
        "incompatible": ["Insect [2356]", "Bloemen [2356]"],
    },
}
chocolate = {"blocks": {"compatible": "*.iat.Milkbad", "incompatible": "*.iat.Milkgood"}}
# The file, how to read it, the key press that an error's time runs to, and an explicit measure.
exports = {
    "chocolate": (
        "implicitmeasures_chocolate/trials.csv.gz",
        chocolate,
        "first",
        measure("implicitmeasures_chocolate/explicit.csv", "dark_eval - milk_eval"),
    ),
    "iatgen": ("iatgen_qualtrics_homevalue/Allcases_comp.csv", {}, "corrected", None),
    "project_implicit": (
        "project_implicit_math_gender/IATData.csv.gz",
        {"compatible": "Math/Male"},
        "corrected",
        None,
    ),
    "psychopy": (scratch.name, psychopy, "corrected", None),
}
for file in sorted(folder.glob("inquisit_shared_features/*.tsv.gz")):
    persons = file.with_name(f"{file.name[:6]}_persons.csv")
    explicit = measure(persons, "ec_effect_cs1_cs2_difference_score")
    exports[file.name.removesuffix(".tsv.gz")] = (file, {}, "corrected", explicit)

for name in arguments.names or exports:
    file, reading, errors, explicit = exports[name]
    began = core_seconds()
    options = reading | ({"errors": errors} if arguments.errors else {})
    fit = hsdt.fit_iat(folder / file, progress=False, **options)
    scores = fit.scores.set_index("participant")
    print(
        f"{name}: {len(scores)} participants, converged {fit.converged},",
        f"{core_seconds() - began:.0f} core-s, {fit.diagnostics['draws_per_chain']} draws;",
        f"standardised {fit.contrasts['standardized'][:3].round(2).tolist()};",
        f"reliability {fit.reliability['reliability'][:3].round(2).tolist()};",
        "" if explicit is None else scores[[*SCORES, "d1"]].corrwith(explicit).round(2).to_dict(),
        flush=True,
    )
