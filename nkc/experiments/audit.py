"""How far Table 1 depends on what the paper leaves unsaid: one change at a time.

A variant shares its split, centres and batches with Table 1's run of the same number. Every
row on a standardised table is also scored in other ways, in its ``score_*`` columns.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nkc.experiments import table1
from nkc.experiments._engine.spec import Experiment, Row, Run, Settings, Table
from nkc.experiments._scorings import cvae_scorings, nkc_scorings
from nkc.experiments.splits import make_split

_CHEAPEST = ("kinematics", "pumadyn")


class Variant(NamedTuple):
    description: str
    datasets: tuple[str, ...]
    model: Settings = {}
    data: Settings = {}


VARIANTS = {
    "default": Variant("As in Table 1", _CHEAPEST),
    "likelihood": Variant(
        "Select by likelihood", (*_CHEAPEST, "ailerons"), {"select": "likelihood"}
    ),
    "d1": Variant("One term (d = 1)", (*_CHEAPEST, "mixture50"), {"d": 1}),
    "linear": Variant("Linear last layer", _CHEAPEST, {"last_layer": "linear"}),
    "init_he": Variant("He initial weights", _CHEAPEST, {"init": "he"}),
    "init_small": Variant("Initial weights of size 0.01", _CHEAPEST, {"init": "small"}),
    # Kinematics trains on 5,898 rows; 47 at a time is as near as one gets to 128 batches.
    "batches": Variant("About 128 batches an epoch", ("kinematics",), {"batch_size": 47}),
    "dequantized": Variant("Dequantised target", ("ailerons",), data={"dequantize": 1e-4}),
    "other_file": Variant("The file pumadyn32nm", ("pumadyn",), data={"table": "pumadyn32nm"}),
    "weights_he": Variant(
        "Generator's weights × √2", ("mixture50",), data={"weight_scale": 2**0.5}
    ),
}
# LSCDE takes the smallest penalty that Table 1 offers. This grid was chosen after seeing that.
LSCDE_PENALTIES = [10.0**power for power in range(-11, 2)]

SCORINGS: dict[str, Settings] = {
    "NKC": {
        "limits": [10, 100],
        "proposals": {
            "normal1": ["norm", 0, 1],
            "normal4": ["norm", 0, 4],
            "uniform10": ["uniform", -10, 20],
            "cauchy": ["cauchy", 0, 1],
        },
        "draws": [10, 100, 1000, 10_000],
    },
    "CVAE": {"draws": [1, 10, 100, 1000, 3000]},
}


def _runs_numbered(profile: str, number: int) -> list[Run]:
    cases = [(dataset, "NKC3", name) for name, v in VARIANTS.items() for dataset in v.datasets]
    cases += [(dataset, "CVAE", "default") for dataset in _CHEAPEST]
    if profile == "quick":
        # A table that needs no download stands in for Kinematics.
        cases += [("friedman", *case[1:]) for case in cases if case[0] == "kinematics"]
    runs = []
    for dataset, method, name in cases:
        base = table1.protocol_run(profile, dataset, method, number)
        runs.append(
            replace(
                base,
                key=base.key._replace(variant=name),
                data=base.data | VARIANTS[name].data,
                settings=base.settings | VARIANTS[name].model,
                measurement=SCORINGS[base.estimator] if base.data["standardize"] else None,
            )
        )
    for dataset in table1.BENCHMARKS:
        base = table1.protocol_run(profile, dataset, "LSCDE", number)
        settings = base.settings | {"penalties": LSCDE_PENALTIES}
        runs.append(replace(base, key=base.key._replace(variant="wider_grid"), settings=settings))
    return runs


def _execute(run: Run, table: Table | None) -> Row:
    split = make_split(run, table)
    model, row = table1.fit_and_score(run, split)
    if run.measurement:
        scorings = nkc_scorings if run.estimator == "NKC" else cvae_scorings
        scores = scorings(model, split, run.measurement, np.random.default_rng(run.model_seed))
        row |= {f"score_{name}": value for name, value in scores.items()}
    return row


EXPERIMENT = Experiment(
    "audit",
    _runs_numbered,
    _execute,
    default_runs={"quick": 2, "paper": 5},
    default_datasets={"quick": ("friedman", "mixture50")},
)
