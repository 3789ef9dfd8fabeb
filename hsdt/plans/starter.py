"""A commented plan to start from."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from hsdt.errors import InputError, format_option
from hsdt.options import Options, RunOptions, to_path, validated
from hsdt.plans.plan import Hypothesis, Plan, applies
from hsdt.study.folders import name_write_errors

_SECTIONS = {
    "data": "A topic is a file's name, or a value of a `topic` column.",
    "exclusions": "People who lack a combined block are always left out.",
    "model": "",
    "sampling": "",
    "contrasts": "The regions of practical equivalence.",
    "regressions": "Of D-scores and other measures on the IAT's scores.",
    "rehearsal": "For `hsdt run --rehearse simulated`. Not part of a frozen plan.",
    "slurm": "For `hsdt run --slurm`. Not part of a frozen plan.",
}


def write_plan(
    path: str | os.PathLike[str] = "plan.toml", model: str = "iat", *, replace: bool = False
) -> Path:
    """Write a starting plan in which every default stands as a comment."""
    stated = {"data": {"trials": "trials/*.csv"}, "model": {"name": model}, "sampling": {"seed": 1}}
    plan = validated(Plan, stated, "the plan")
    model = plan.model.name
    lines = [
        "# Check it with `hsdt run PLAN --dry-run`, and register it with `hsdt freeze PLAN`.",
        'title = "My study"',
    ]
    for name, about in _SECTIONS.items():
        if name == "regressions" and model != "iat":
            continue
        lines += [
            "",
            f"[{name}]",
            *([f"# {about}"] if about and (model == "iat" or name != "exclusions") else []),
        ]
        lines += _settings(getattr(plan, name), stated.get(name, {}), model)
    score, parameter = (
        ("caution", "drift") if model == "iat" else ("PARAMETER: COLUMN LEVEL - LEVEL", "PARAMETER")
    )
    lines += ["", "# Priors are on the link scale; `hsdt freeze` writes them all out."]
    lines += [f"# [priors.{parameter}]", "# effect_sd = 0.5"]
    lines += [
        "",
        "# One table for each hypothesis. A dry run lists the contrasts.",
        "# [[hypotheses]]",
    ]
    lines += _settings(Hypothesis(name="H1", score=score, direction="positive"), {}, model)
    path = to_path("path", path)
    write_files({path: "\n".join(lines) + "\n"}, replace)
    return path


def write_files(texts: Mapping[Path, str], replace: bool) -> None:
    """Write each text to its path in one directory. A failed write leaves every file as it was."""
    replace = validated(RunOptions, {"replace": replace}).replace
    if not replace and (existing := [path for path in texts if path.exists()]):
        raise InputError(
            f"{existing[0]} exists already. Choose another name, or overwrite it with "
            f"{format_option('replace', True)}."
        )
    directory = next(iter(texts)).parent
    with name_write_errors(directory):
        directory.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".hsdt-", dir=directory) as staging_directory:
            for path, text in texts.items():
                Path(staging_directory, path.name).write_text(text, "utf-8")
            for path in texts:
                Path(staging_directory, path.name).replace(path)


def _settings(section: Options, stated: object, model: str) -> list[str]:
    assert isinstance(stated, dict)
    values = section.model_dump(mode="json") | stated
    return [
        f"{'' if key in stated else '# '}{key} = {json.dumps(values[key], ensure_ascii=False)}"
        f"  # {field.description}"
        for key, field in type(section).model_fields.items()
        if applies(key, model) and key != "equations"
    ]
