"""Hierarchical Bayesian models of decisions."""

from importlib import import_module
from typing import TYPE_CHECKING

from hsdt.errors import ConvergenceWarning, HsdtError, InputError, OutputError, ToolchainError
from hsdt.version import __version__

if TYPE_CHECKING:
    from hsdt.classical.power import regression_power
    from hsdt.engine.tuning import Sampling
    from hsdt.inference.equivalence import Equivalence
    from hsdt.models.iat_simulation import simulate_iat
    from hsdt.plans.checking import check
    from hsdt.plans.registration import freeze_plan
    from hsdt.plans.run import check_plan, run_plan
    from hsdt.plans.simulations import calibrate, design_analysis
    from hsdt.plans.starter import write_plan
    from hsdt.plans.status import study_status, topic_log
    from hsdt.report import plots
    from hsdt.study.analysis import Analysis
    from hsdt.study.audit import audit
    from hsdt.study.comparison import compare
    from hsdt.study.dscores import dscores
    from hsdt.study.fit import Fit, load
    from hsdt.study.fitting import fit, prepare
    from hsdt.study.iat import demo, fit_iat, prepare_iat
    from hsdt.study.maximum_likelihood import nested_test
    from hsdt.study.measures import measures
    from hsdt.study.overwrite import reserve_output
    from hsdt.study.prediction import predict
    from hsdt.study.recovery import recover
    from hsdt.study.sensitivity import sensitivity
    from hsdt.study.simulation import simulate

__all__ = [
    "Analysis",
    "ConvergenceWarning",
    "Equivalence",
    "Fit",
    "HsdtError",
    "InputError",
    "OutputError",
    "Sampling",
    "ToolchainError",
    "__version__",
    "audit",
    "calibrate",
    "check",
    "check_plan",
    "compare",
    "demo",
    "design_analysis",
    "dscores",
    "fit",
    "fit_iat",
    "freeze_plan",
    "load",
    "measures",
    "nested_test",
    "plots",
    "predict",
    "prepare",
    "prepare_iat",
    "recover",
    "regression_power",
    "reserve_output",
    "run_plan",
    "sensitivity",
    "simulate",
    "simulate_iat",
    "study_status",
    "topic_log",
    "write_plan",
]

# Imported on first use, so that the command line starts at once.
_HOMES = {
    "classical.power": ["regression_power"],
    "engine.tuning": ["Sampling"],
    "inference.equivalence": ["Equivalence"],
    "models.iat_simulation": ["simulate_iat"],
    "plans.registration": ["freeze_plan"],
    "plans.run": ["check_plan", "run_plan"],
    "plans.starter": ["write_plan"],
    "plans.status": ["study_status", "topic_log"],
    "plans.checking": ["check"],
    "plans.simulations": ["calibrate", "design_analysis"],
    "study.audit": ["audit"],
    "study.comparison": ["compare"],
    "study.sensitivity": ["sensitivity"],
    "study.analysis": ["Analysis"],
    "study.fitting": ["fit", "prepare"],
    "study.prediction": ["predict"],
    "study.maximum_likelihood": ["nested_test"],
    "study.measures": ["measures"],
    "study.overwrite": ["reserve_output"],
    "study.recovery": ["recover"],
    "study.simulation": ["simulate"],
    "study.dscores": ["dscores"],
    "study.fit": ["Fit", "load"],
    "study.iat": ["demo", "fit_iat", "prepare_iat"],
}


def __getattr__(name: str) -> object:
    if name == "plots":
        return import_module("hsdt.report.plots")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"hsdt.{home}"), name)
    raise AttributeError(f"module 'hsdt' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
