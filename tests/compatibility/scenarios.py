"""The command lines whose exit statuses, files and CSV headers are in snapshots/outputs.json."""

import shutil

from compatibility.harness import INPUT_DIRECTORY, copy_stored_directory, run_command

# A scenario with an output directory writes it to `out/NAME`.
COMMAND_LINES = {
    "demo": "demo --out out/demo",
    "iat": "iat iat.csv --participants participants.csv --no-latent --out out/iat "
    "--seed 7 --draws 20 --max-draws 20",
    "dscore": "dscore iat.csv",
    "power": "power 0.2 --power 0.95",
    "evsd": "fit evsd ratings.csv --formula 'mean ~ condition' --method individual --starts 2 "
    "--out out/evsd",
    "uvsd": "fit uvsd ratings.csv --formula 'mean ~ condition' --method individual --starts 2 "
    "--bound sd=0.2:3 --out out/uvsd",
    "eqn": "fit model.eqn categories.csv --restrict 'd = e' --method pooled --out out/eqn",
    "ddm": "fit ddm choices.csv --formula 'threshold ~ condition' --restrict 'lapse = 0' "
    "--restrict 'drift_sd = 0' --scaling 0.1 --method pooled --starts 1 --out out/ddm",
    "predict": "predict ddm values.csv",
    "measures": "measures ratings.csv --by condition --out out/measures",
    "measures_stdout": "measures ratings.csv --correction none",
    "nested": "nested out/evsd out/uvsd",
    "recover": "recover evsd,uvsd ratings.csv --sets 3 --starts 1 --out out/recover",
    "check": "check uvsd --out out/check",
    "check_plan": "check plan.toml --prior",
    "compare": "compare rdm ddm --no-refit --out out/compare",
    "compare_aic": "compare out/evsd out/uvsd",
    "sensitivity": "sensitivity eqn --out out/sensitivity",
    "calibrate": "calibrate plan.toml --sets 2 --out out/calibrate",
    "design": "design plan.toml --effect 'mean: condition 2 - 1=3' --participants 12 --sets 2 "
    "--out out/design",
    "audit": "audit 2htm --value guess=0.1,0.5 --participants 40 --sets 40 --out out/audit",
    "plan": "plan template.toml --model uvsd",
    "freeze": "freeze plan.toml",
    "dry_run": "run plan.toml --dry-run",
    "run": "run plan.frozen.toml --out out/run",
    "status": "status out/run",
    "doctor": "doctor",
}
PREREQUISITES = {
    "nested": ["evsd", "uvsd"],
    "compare_aic": ["evsd", "uvsd"],
    "run": ["freeze"],
    "status": ["run"],
}


class ScenarioRunner:
    """Runs each scenario at most once, in a directory with the inputs and stored fits."""

    def __init__(self, working_directory):
        self.working_directory = working_directory
        self._results = {}
        shutil.copytree(INPUT_DIRECTORY, working_directory, dirs_exist_ok=True)
        for name in ("ddm", "rdm", "uvsd", "eqn"):
            copy_stored_directory(name, working_directory)

    def run_scenario(self, name):
        if name not in self._results:
            for prerequisite in PREREQUISITES.get(name, []):
                self.run_scenario(prerequisite)
            self._results[name] = run_command(COMMAND_LINES[name], self.working_directory)
        return self._results[name]

    def get_output_directory(self, name):
        self.run_scenario(name)
        return self.working_directory / "out" / name
