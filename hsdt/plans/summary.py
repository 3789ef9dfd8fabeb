"""The study-wide tables and report."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import pandas as pd
import xarray as xr

from hsdt.arrays import Floats
from hsdt.data.account import Account
from hsdt.inference.equivalence import flat_prior_test, mass_ratio_test
from hsdt.inference.meta import META_COLUMNS, over_contrasts, over_regressions
from hsdt.inference.regressions import REGRESSION_COLUMNS
from hsdt.inference.results import Results
from hsdt.inference.tables import CONTRAST_COLUMNS
from hsdt.models.family import Family
from hsdt.models.iat_published import PublishedRace
from hsdt.models.reported import PARAMETER_COLUMNS
from hsdt.plans.folder import FINISHED, Job, StudyFolder
from hsdt.plans.plan import Hypothesis, Plan
from hsdt.plans.registration import DEVIATION_COLUMNS, Registration
from hsdt.plans.registry_text import hypothesis_text
from hsdt.plans.rehearsal import NOTES
from hsdt.plans.status import study_status
from hsdt.plans.verdicts import OVERALL, verdict_table
from hsdt.report.study import study_html
from hsdt.study.tables import Tables

_MOST_DRAWS = 4000  # of a topic's contrast, kept for the mean over topics
_TOPIC_COLUMNS = [
    "topic",
    "state",
    "reason",
    "participants",
    "trials",
    "seed",
    "data_sha256",
    "hsdt",
    "backend",
    "stanli",
    "cmdstan",
    "folder",
]


@dataclass(frozen=True)
class Study:
    """A plan as it is run."""

    plan: Plan
    registration: Registration | None
    deviations: pd.DataFrame
    rehearse: str | None

    def hypotheses(self) -> list[tuple[Hypothesis, str]]:
        """The frozen ones as they were frozen, and any other as exploratory."""
        if self.registration is None:
            return [(hypothesis, "not frozen") for hypothesis in self.plan.hypotheses]
        frozen = self.registration.plan.hypotheses
        changed = ~self.deviations["setting"].str.startswith(("hypotheses.", "contrasts."))
        status = "preregistered, with deviations" if changed.any() else "preregistered"
        return [(h, status) for h in frozen] + [
            (h, "exploratory") for h in self.plan.hypotheses if h not in frozen
        ]

    def get_required_hypotheses(self) -> list[Hypothesis]:
        """A frozen hypothesis that a deviation has made untestable is reported, not refused."""
        return [h for h, status in self.hypotheses() if not status.startswith("preregistered,")]


def summarise_study(folder: StudyFolder, jobs: Sequence[Job], study: Study) -> Tables:
    topics, contrasts, parameters, regressions = [], [], [], []
    accounts: list[Account] = []
    draws: dict[str, list[Floats]] = defaultdict(list)
    reserved = ["topic", "rehearsal"] if study.rehearse else ["topic"]
    factor_names = {name: f"{name}_level" for name in reserved}
    for job, status in zip(jobs, study_status(folder.path).to_dict("records"), strict=True):
        row = {**status, "folder": job.folder_name}
        own = pd.DataFrame()
        if status["state"] in FINISHED:
            # Opened lazily: only the small tables are read, and only for this topic.
            with xr.open_datatree(folder.result(job) / "posterior.nc", engine="h5netcdf") as tree:
                fit = Results(tree)
                row |= (
                    fit.provenance
                    | fit.diagnostics["topic"]
                    | {k: fit.description[k] for k in ("participants", "trials")}
                )
                own = fit.contrasts
                accounts += [fit.account] if fit.account else []
                parameters.append(
                    fit.parameters.rename(columns=factor_names).assign(topic=job.name)
                )
                regressions += fit.regressions.assign(topic=job.name).to_dict("records")
                for score in own["score"][own["standardized"].notna() & fit.converged]:
                    values = tree["posterior"]["standardized"].sel(score=score).to_numpy().ravel()
                    draws[score].append(values[:: 1 + len(values) // _MOST_DRAWS].copy())
        else:
            own = pd.DataFrame({"converged": [False]})  # so that no topic is missing from the table
        contrasts += own.assign(topic=job.name, state=status["state"]).to_dict("records")
        topics.append(row)

    topic_table = pd.DataFrame(topics, columns=_TOPIC_COLUMNS).astype(
        dict.fromkeys(["participants", "trials", "seed"], "Int64")
    )
    contrast_table = pd.DataFrame(contrasts, columns=["topic", *CONTRAST_COLUMNS, "state"])
    regression_table = pd.DataFrame(regressions, columns=["topic", *REGRESSION_COLUMNS])
    found = {"topics": topic_table, "contrasts": contrast_table, "regressions": regression_table}
    verdicts = verdict_table(study.hypotheses(), found, study.plan.contrasts)
    deviations = study.deviations[DEVIATION_COLUMNS]
    if study.registration:
        omissions = study.registration.find_omissions(found | {"hypotheses": verdicts})
        deviations = pd.concat([deviations, omissions], ignore_index=True)
    registered = verdicts[verdicts["status"].str.startswith("preregistered")]
    registered = registered[registered["outcome"] == ""]
    test = mass_ratio_test if study.plan.model.published else flat_prior_test
    over_topics = over_contrasts(draws, test, study.plan.contrasts)
    over_topics += over_regressions(regression_table)
    tested = set(zip(registered["topic"], registered["score"], strict=True))
    contrast_table["preregistered"] = [
        pair in tested
        for pair in zip(contrast_table["topic"], contrast_table["score"], strict=True)
    ]
    parameter_table = pd.concat(
        parameters or [pd.DataFrame(columns=["topic", "parameter", *PARAMETER_COLUMNS])],
        ignore_index=True,
    )
    factors = [
        name for name in parameter_table if name not in ["topic", "parameter", *PARAMETER_COLUMNS]
    ]
    tables = {
        "topics": topic_table,
        "contrasts": contrast_table,
        "parameters": parameter_table[["topic", "parameter", *factors, *PARAMETER_COLUMNS]],
        **({"regressions": regression_table} if regressions else {}),
        "meta": pd.DataFrame(over_topics, columns=META_COLUMNS),
        "hypotheses": verdicts,
        "deviations": deviations,
    }
    if study.rehearse:
        tables = {name: table.assign(rehearsal=study.rehearse) for name, table in tables.items()}
    account = _sum_accounts(accounts)
    about = {
        "account": account,
        "title": study.plan.title or folder.path.name,
        "rehearsal": NOTES[study.rehearse] if study.rehearse else "",
        "frozen": study.registration and study.registration.frozen,
        "ropes": study.plan.contrasts.model_dump(),
        "hypotheses": [
            (h, status, hypothesis_text(h, study.plan)) for h, status in study.hypotheses()
        ],
        "overall": OVERALL,
        "standardiser": (PublishedRace if study.plan.model.published else Family).standardiser,
    }
    converged = bool((topic_table["state"] == "done").all())
    report, identity = partial(study_html, tables, about), {"topics": [job.key for job in jobs]}
    summary = "\n".join([*(account.format_lines() if account else []), _summary(tables, study)])
    return Tables(tables, report, summary, converged, identity=identity, account=account)


def _sum_accounts(accounts: Sequence[Account]) -> Account | None:
    """The account of the finished topics. A participant counts once in each of them."""
    if not accounts:
        return None
    rows_excluded, trials_excluded = Counter[str](), Counter[str]()
    for account in accounts:
        rows_excluded.update(account.rows_excluded)
        trials_excluded.update(account.trials_excluded)
    del rows_excluded["another topic"]  # those rows are in their own topic's account
    sources = tuple(dict.fromkeys(name for account in accounts for name in account.sources))
    rows_used = sum(account.rows_used for account in accounts)
    return Account(
        sources=sources,
        skipped_sources={
            name: reason
            for account in accounts
            for name, reason in account.skipped_sources.items()
            if name not in sources
        },
        rows_read=rows_used + rows_excluded.total(),
        rows_used=rows_used,
        rows_excluded=dict(rows_excluded),
        trials_read=sum(account.trials_read for account in accounts),
        trials_used=sum(account.trials_used for account in accounts),
        trials_excluded=dict(trials_excluded),
        participants_read=sum(account.participants_read for account in accounts),
        participants_used=sum(account.participants_used for account in accounts),
        # A note of some topics only would mislead here; it is in their reports.
        notes=tuple(n for n in accounts[0].notes if all(n in other.notes for other in accounts)),
    )


def _summary(tables: dict[str, pd.DataFrame], study: Study) -> str:
    topics, verdicts = tables["topics"], tables["hypotheses"]
    lines = [NOTES[study.rehearse]] if study.rehearse else []
    lines.append(
        "Topics: "
        + ", ".join(f"{n} {state}" for state, n in topics["state"].value_counts().items())
    )
    lines += [
        f"  {r.topic}: {r.state}. {r.reason}"
        for r in topics.itertuples()
        if r.state in ("failed", "not converged")
    ]
    lines += [
        f"{r.hypothesis} ({r.status}): {r.verdict} ({r.reason})"
        for r in verdicts.itertuples()
        if r.topic == OVERALL
    ]
    lines += [
        f"Deviation: {r.setting} was {r.frozen}, is {r.now}"
        for r in tables["deviations"].itertuples()
    ]
    return "\n".join(lines)
