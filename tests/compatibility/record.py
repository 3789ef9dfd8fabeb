"""Record the inputs, stored results and snapshots with hsdt 0.3.1. See README.md."""

import inspect
import json
import os
import shutil
import socket
import sys
import tarfile
import tempfile
from enum import EnumType
from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w
import typer

import hsdt
from compatibility.harness import (
    INPUT_DIRECTORY,
    SNAPSHOT_DIRECTORY,
    STORED_DIRECTORY,
    copy_stored_directory,
    list_output_files,
    parse_header,
    run_command,
)
from compatibility.scenarios import COMMAND_LINES, ScenarioRunner

# A study's job files contain absolute paths, so results are written under a neutral one.
WORKING_DIRECTORY = Path("/tmp/study")

# Two chains and few participant-level effects keep the converged fits small.
SAMPLING = {"chains": 2, "draws": 500}
VARYING, COMMON = "(1 | participant)", "1 + (0 | participant)"
THRESHOLD_FORMULA = f"threshold ~ condition + {VARYING}"
FITS = {
    "ddm": ("ddm", "choices.csv", [THRESHOLD_FORMULA, f"drift + start + nondecision ~ {COMMON}"]),
    "rdm": ("rdm", "choices.csv", [THRESHOLD_FORMULA, f"drift + nondecision ~ {COMMON}"]),
    "uvsd": ("uvsd", "ratings.csv", [f"mean ~ condition + {VARYING}", f"sd + spacing ~ {COMMON}"]),
    "eqn": ("model.eqn", "categories.csv", [f"d ~ condition + {VARYING}", f"g ~ {COMMON}"]),
}
RESTRICTIONS = {"rdm": ["lapse = 0"], "eqn": ["d = e"]}

# Together, these contain every plan key.
PLANS = {
    "iat": {
        "data": {"blocks": {"compatible": ["3", "4"], "incompatible": ["6", "7"]}},
        "exclusions": {"participants": ["3"], "slowest": 4.0},
        "model": {"name": "iat", "formulas": ["scores ~ group"]},
        "priors": {"drift": {"effect_sd": 0.2}},
        "hypotheses": [{"name": "H1", "score": "caution", "direction": "largest", "outcome": "d1"}],
        "rehearsal": {"between": {"group": ["control", "trained"]}},
    },
    "published": {"model": {"name": "iat", "spec": "published"}},
    "uvsd": {
        "data": {"scale": ["1", "2", "3", "4"], "noise": ["lure"], "columns": {"signal": "type"}},
        "model": {"name": "uvsd", "distribution": "logistic", "criteria": "shared"},
    },
    "quad": {"data": {"stimuli": ["flower", "insect", "good", "bad"]}, "model": {"name": "quad"}},
    "eqn": {"model": {"name": "model.eqn", "restrictions": ["d = e"]}},
    "rdm": {"data": {"scale": ["0", "1"], "window": [0.2, 2.5]}, "model": {"name": "rdm"}},
    "ddm": {
        "data": {"scale": ["0", "1"], "deadline": 1.5},
        "model": {"name": "ddm", "scaling": 0.1},
        "slurm": {"partition": "short", "account": "lab", "minutes": 30},
    },
}

# The documented keywords that each function accepts through `**options`.
IAT_LAYOUT = ["compatible", "blocks", "skip"]
COUNT_LAYOUT = ["wide", "noise", "scale"]
MODEL_OPTIONS = [
    *COUNT_LAYOUT,
    *("stimuli", "restrictions", "distribution", "criteria", "items"),
    *("deadline", "window", "corrections", "coding", "scaling"),
]
RUN_OPTIONS = ["slurm", "replace", "cores", "progress"]


def write_inputs():
    iat = hsdt.simulate_iat(12, trials=40, ease=-0.4)
    explicit = np.random.default_rng(1).normal(size=12).round(2)
    participants = {"participant": range(1, 13), "group": ["a", "b"] * 6, "explicit": explicit}
    size = {"participants": 12, "trials": 60, "spread": 0.3}
    diffusion = {"threshold": [1.2, 1.5], "drift": 1.0, "nondecision": 0.3, "drift_sd": 0.3}
    tables = {
        "iat": iat,
        "participants": pd.DataFrame(participants),
        "ratings": hsdt.simulate("uvsd", {"mean": [1.0, 1.8], "sd": 1.3}, ratings=4, **size),
        "categories": hsdt.simulate(
            INPUT_DIRECTORY / "model.eqn",
            {"d": [0.4, 0.6], "g": 0.45},
            restrictions=["d = e"],
            **size,
        ),
        "choices": hsdt.simulate(
            "ddm", diffusion, participants=10, trials=25, spread={"threshold": 0.2}
        ).round(3),
        "topics/words": hsdt.simulate("evsd", {"mean": [1.0, 1.8]}, **size),
    }
    (INPUT_DIRECTORY / "topics").mkdir(exist_ok=True)
    for name, table in tables.items():
        table.to_csv(INPUT_DIRECTORY / f"{name}.csv", index=False)


def assert_no_machine_details(directory):
    prefixes = [Path.home(), Path(sys.prefix).parent, INPUT_DIRECTORY.parents[2]]
    forbidden = [f"{prefix}/" for prefix in prefixes] + [f'"{socket.gethostname()}"']
    for path in directory.rglob("*"):
        content = path.read_bytes() if path.is_file() else b""
        assert not [text for text in forbidden if text.encode() in content], path


def write_archive(directory):
    def clear_owner(member):
        return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)

    assert_no_machine_details(directory)
    with tarfile.open(STORED_DIRECTORY / f"{directory.name}.tar.xz", "w:xz", preset=9) as archive:
        archive.add(directory, directory.name, filter=clear_owner)


def record_fits():
    fits = {
        name: hsdt.fit(
            model,
            data_file,
            formulas=formulas,
            restrictions=RESTRICTIONS.get(name, []),
            sampling=SAMPLING,
        )
        for name, (model, data_file, formulas) in FITS.items()
    }
    iat_formula = f"threshold + drift + nondecision ~ block + {VARYING}"
    fits["iat_converged"] = hsdt.fit_iat("iat.csv", formulas=iat_formula, sampling=SAMPLING)
    for name, fit in fits.items():
        assert fit.converged, name
        write_archive(fit.save(name))


def record_study():
    study_directory = Path("study")
    shutil.copytree("topics", study_directory / "topics")
    hsdt.freeze_plan(shutil.copy("plan.toml", study_directory))
    assert hsdt.run_plan(study_directory / "plan.toml", study_directory / "results").converged
    # A job file names the compiled Stan program, which is in the recording user's cache.
    for job_file in study_directory.glob("results/.hsdt/jobs/*.json"):
        job_file.write_text(job_file.read_text().replace(f"{Path.home()}/", "/tmp/"))
    write_archive(study_directory)


def record_plans():
    (STORED_DIRECTORY / "plans").mkdir(exist_ok=True)
    for name, settings in PLANS.items():
        plan = settings | {
            "data": {"trials": "trials/*.csv"} | settings.get("data", {}),
            "rehearsal": {"participants": 12, "trials": 20} | settings.get("rehearsal", {}),
        }
        Path(f"{name}.toml").write_text(tomli_w.dumps(plan))
        hsdt.freeze_plan(f"{name}.toml")
        shutil.copy(f"{name}.frozen.toml", STORED_DIRECTORY / "plans")


def describe_commands():
    from hsdt.cli.main import app  # the parser of 0.3.1; the tests use only its behaviour

    commands = {}
    for name, command in typer.main.get_command(app).commands.items():
        arguments = [p for p in command.params if p.param_type_name == "argument"]
        options = [p for p in command.params if p.param_type_name == "option"]
        types = [option.type_descriptor.annotation for option in options]
        commands[name] = {
            "arguments": [f"{p.name}..." if p.nargs == -1 else p.name for p in arguments],
            "flags": [flag for p in options if p.is_flag for flag in p.opts + p.secondary_opts],
            "options": [p.opts[0] for p in options if not p.is_flag],
            "choices": [
                choice for type_ in types if isinstance(type_, EnumType) for choice in type_
            ],
        }
    return commands


def list_keywords(function):
    parameters = inspect.signature(function).parameters.values()
    return [p.name for p in parameters if p.kind == p.KEYWORD_ONLY or p.default is not p.empty]


def describe_functions():
    forwarded_keywords = {
        "prepare_iat": IAT_LAYOUT,
        "fit_iat": list_keywords(hsdt.prepare_iat) + IAT_LAYOUT,
        "dscores": IAT_LAYOUT,
        "prepare": MODEL_OPTIONS,
        "fit": list_keywords(hsdt.prepare) + MODEL_OPTIONS,
        "measures": COUNT_LAYOUT,
        "recover": ["participants", "columns", "topic", "distribution", *COUNT_LAYOUT],
        "simulate": ["distribution", "restrictions", "deadline"],
        "calibrate": RUN_OPTIONS,
        "design_analysis": RUN_OPTIONS,
    }
    functions = {}
    for name in hsdt.__all__:
        if inspect.isfunction(function := getattr(hsdt, name)):
            parameters = inspect.signature(function).parameters.values()
            positional = [p for p in parameters if p.kind == p.POSITIONAL_OR_KEYWORD]
            functions[name] = {
                "required": [p.name for p in positional if p.default is p.empty],
                "optional": [p.name for p in positional if p.default is not p.empty],
                "keywords": list_keywords(function) + forwarded_keywords.get(name, []),
            }
    return functions


def describe_outputs(working_directory):
    runner, outputs = ScenarioRunner(working_directory), {}
    for name in COMMAND_LINES:
        result = runner.run_scenario(name)
        assert result.exit_status in (0, 3), result.stderr
        files = list_output_files(runner.get_output_directory(name))
        if name in ("calibrate", "design"):  # their batch directories are undocumented
            files = {path: header for path, header in files.items() if "/" not in path}
        prints_csv = name not in ("freeze", "dry_run", "status", "doctor")
        outputs[name] = {
            "exit_status": result.exit_status,
            "stdout": parse_header(result.stdout) if prints_csv else [],
            "files": files,
        }
    return outputs


def describe_restored_fits(working_directory):
    restored = {}
    for name in [*FITS, "iat_converged"]:
        copy_stored_directory(name, working_directory)
        shutil.copytree(working_directory / name, working_directory / f"{name}_copy")
        comparison = run_command(f"compare {name} {name}_copy --no-refit", working_directory)
        sensitivity = run_command(f"sensitivity {name}", working_directory).parse_csv()
        sensitivity = sensitivity[sensitivity["prior"].str.startswith("priors on")]
        shifts = sensitivity.pivot(index="prior", columns="score", values="shift")
        restored[name] = {
            "elpd": comparison.parse_csv()["elpd"][0].round(3),
            "shifts": shifts.round(3).to_dict(),
        }
    return restored


def write_snapshot(name, snapshot):
    """Write JSON with one line for each second-level key."""
    entries = []
    for key, fields in snapshot.items():
        lines = [f'    "{field}": {json.dumps(value)}' for field, value in fields.items()]
        entries.append(f'  "{key}": {{\n' + ",\n".join(lines) + "\n  }")
    SNAPSHOT_DIRECTORY.mkdir(exist_ok=True)
    (SNAPSHOT_DIRECTORY / f"{name}.json").write_text("{\n" + ",\n".join(entries) + "\n}\n")


def record_stored_results():
    write_inputs()
    shutil.copytree(INPUT_DIRECTORY, WORKING_DIRECTORY)
    os.chdir(WORKING_DIRECTORY)
    try:
        record_plans()
        record_fits()
        record_study()
    finally:
        os.chdir(INPUT_DIRECTORY)
        shutil.rmtree(WORKING_DIRECTORY)


def record_snapshots():
    write_snapshot("commands", describe_commands())
    write_snapshot("functions", describe_functions())
    with tempfile.TemporaryDirectory() as directory:
        write_snapshot("restored", describe_restored_fits(Path(directory)))
    with tempfile.TemporaryDirectory() as directory:
        write_snapshot("outputs", describe_outputs(Path(directory)))


if __name__ == "__main__":
    if hsdt.__version__ != "0.3.1":
        sys.exit(f"This script requires hsdt 0.3.1, but {hsdt.__version__} is installed.")
    {"stored": record_stored_results, "snapshots": record_snapshots}[sys.argv[1]]()
