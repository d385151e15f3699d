"""Models and workspaces made by the pipeline's own functions, without Prefect."""

from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from hedgerow.flows.run import Run
from hedgerow.learners.metrics import default_metric
from hedgerow.model.examples import to_examples
from hedgerow.model.features import learn_features
from hedgerow.model.file import write_model
from hedgerow.model.fitted import FittedModel, fit_member
from hedgerow.model.output_stage import OutputStage
from hedgerow.schemas.problem import Input, Problem
from hedgerow.schemas.run import ModelFacts, Resolved
from hedgerow.schemas.search_result import ComparedOn, Importance, Member, SearchSummary, Winner
from hedgerow.schemas.spec import Spec
from hedgerow.spec_file import load_job
from hedgerow.tables.reading.sources import read_source
from hedgerow.tables.validate import validate
from hedgerow.workspace.store import Out
from hedgerow.workspace.workspace import Workspace

_FITTED_ON = {}
DEBT, REGION = 'debt:"income", 5%', "client's région"
REGIONS = ["north", "South", "O'Neill", "Île", "Straße", "NA", "007", "7"]
RULES = {
    "age": {"type": "number", "min": "18", "max": "110"},
    "plan": {"type": "category", "values": ["basic", "Plus"], "nullable": False},
    "opened": {"type": "date", "min": "1960-01-01"},
}
MEMBERS = {
    "tree": ("tree", {"max_depth": 6, "min_leaf": 3}),
    "multiway": ("tree", {"max_depth": 4, "min_leaf": 2, "splits": "multiway"}),
    "linear": ("linear", {"solver": "descent", "l2": 0.01, "epochs": 20}),
    "boosted": ("boosted", {"max_depth": 4, "min_leaf": 5, "rounds": 12, "schedule": "constant"}),
    "logged": ("boosted", {"max_depth": 3, "rounds": 12, "schedule": "constant", "link": "log"}),
}
LABELS = {0: (), 2: ("-1", "1"), 3: ("=low", "mid'dle", 'hi"gh')}
CASES = [
    *((classes, (family,)) for classes in LABELS for family in ("tree", "linear", "boosted")),
    (2, ("multiway",)),
    (0, ("logged",)),
    (0, ("logged", "linear", "tree")),
    (2, ("boosted", "linear", "tree")),
    (3, ("boosted", "linear", "multiway")),
]


def clients(classes=2, rows=400, seed=0):
    """A column of every type, each with gaps and each bearing on `y`."""
    rng = np.random.default_rng(seed)
    hours = rng.integers(-3_000, 3_000, rows) * 24 + rng.integers(0, 24, rows)
    table = pd.DataFrame(
        {
            "id": [f"{number:04d}" for number in range(rows)],
            "age": rng.integers(18, 90, rows).astype(float),
            DEBT: rng.gamma(2, 0.3, rows).round(2),
            REGION: rng.choice(REGIONS, rows),
            "plan": rng.choice(["basic", "Plus"], rows),
            "owner": pd.array(rng.random(rows) < 0.4, dtype="boolean"),
            "opened": pd.Timestamp("1972-01-01") + pd.to_timedelta(hours, unit="h"),
        }
    )
    when = table["opened"].dt
    signal = (table["age"] - 50) / 30 - table[DEBT] + table[REGION].map(REGIONS.index) % 3
    signal += table["owner"].astype(float) + (table["plan"] == "Plus") / 2 + rng.normal(0, 0.4, rows)
    signal += hours / 1e5 + (when.day_of_week > 4) + (when.month > 6) + (when.hour > 11)
    for name in ("age", DEBT, REGION, "owner", "opened"):
        gaps = rng.random(rows) < 0.06
        table[name], signal = table[name].mask(gaps), signal + gaps
    return table.assign(
        y=pd.qcut(signal, classes, LABELS[classes]).astype(str) if classes else np.exp(signal / 2)
    )


def fit(table, members, classes=(), cutoff=0.5, **data):
    """A model of `y` from (family, settings) pairs, and its contract."""
    task = "classification" if classes else "regression"
    spec = Spec.model_validate({"data": {"target": "y", "task": task, **data}})
    typed = validate(read_source(spec.data, Path(), table).frame, spec, None)
    inputs = tuple(Input(name=name, type=column.type) for name, column in typed.contract.inputs.items())
    problem = Problem(task=task, target="y", classes=classes, inputs=inputs)
    features = learn_features(typed.rows, inputs)
    examples = to_examples(typed.rows, problem, features)
    weights = np.arange(len(members), 0, -1) / sum(range(len(members) + 1))
    fitted = []
    for (family, settings), weight in zip(members, weights.tolist(), strict=True):
        if family == "tree":
            settings = {"criterion": "entropy" if classes else "variance", **settings}
        rates = (0.3,) * settings.get("rounds", 0)
        member = Member(
            trial=1, family=family, settings=settings, weight=weight, rates=rates, rows=len(examples)
        )
        fitted.append(fit_member(member, examples, 0, 1))
    model = FittedModel(problem, features, OutputStage(cutoff=cutoff), tuple(fitted))
    _FITTED_ON[model.digest] = typed.rows.assign(
        _key=typed.rows["_row"].astype("str"), _group=typed.rows["_row"]
    )
    return model, typed.contract


@cache
def client_model(classes=2, members=("tree",)):
    chosen = [MEMBERS[name] for name in members]
    return fit(clients(classes), chosen, LABELS[classes], 0.4, id="id", missing=["?", "-999"], columns=RULES)


def spec_with(folder, *models, status="completed", **sections):
    """A spec whose workspace gains a finished run of each model. The first one ever is the champion."""
    folder.mkdir(parents=True, exist_ok=True)
    spec = folder / "clients.yaml"
    spec.write_text(yaml.safe_dump({"data": {"source": "weeks/*.csv", "target": "y"}, **sections}))
    with Workspace.locked(folder / "clients.hedgerow") as workspace:
        for model, contract in models:
            family = model.members[0].family
            summary = SearchSummary(
                metric="roc_auc",
                select="best",
                winner=Winner(family=family, settings={}, members=()),
                comparison=ComparedOn(method="holdout", folds=1, rows=100),
                trials=1,
                importance=(Importance(column=DEBT, value=0.2), Importance(column="age", value=-0.01)),
            )

            run, out, rows = Run(workspace, load_job(spec)), Out(workspace.store), _FITTED_ON[model.digest]
            scores = pd.DataFrame(model.score(rows), rows.index).add_prefix("output_")
            parts = {"train": rows, "validation": rows[:0], "held_out": rows[["_key"]].join(scores)}
            files = [
                out.file(f"{name}.parquet", partial(one.to_parquet, index=False))
                for name, one in parts.items()
            ]
            files += [out.record("search_summary", summary), out.record("spec", run.spec)]
            run.keep(
                "fit", [*files, out.file("model.json", partial(write_model, model=model, contract=contract))]
            )
            facts = ModelFacts(family=family, settings={}, digest=model.digest, description="A model.")
            resolved = Resolved(
                task=model.problem.task, target="y", metric=default_metric(len(model.problem.classes))
            )
            run.note(status=status, model=facts, resolved=resolved)
            if status == "completed" and workspace.ledger.champion() is None:
                run.note(champion=run.id)
            run.finish()
    return spec


@cache
def awkward_clients(rows=120):
    table = clients(rows=rows, seed=1)
    regions = [
        "Mars",
        " NORTH\t",
        "south\xa0",
        "o'neill",
        "ÎLE",
        "I\u0302le",
        "STRASSE",
        "7.0",
        "07",
        "?",
        "",
        "#N/A",
    ]
    table.loc[: len(regions) - 1, REGION] = regions
    table.loc[12:15, "age"] = [17.5, 110.5, -999, 18]
    table.loc[16:19, DEBT] = [np.inf, 1e39, 1e30, -1e30]
    table.loc[20:22, "plan"] = ["gold", None, " PLUS"]
    table.loc[23, "opened"] = pd.Timestamp("1959-12-31 23:00")
    return table
