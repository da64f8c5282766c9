"""Every table, figure and empirical claim of the two sources, judged against the runs."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nkc.evaluation.significance import mean_interval
from nkc.experiments import summaries, table1
from nkc.experiments.notebooks import TITLES, number, with_interval

# A figure agrees if it lies within this many nats of our 95% interval.
MARGIN = 0.05
# Unless the interval is wider than this, and so would hold almost any figure.
WIDEST = 3
# Two times or divergences are "about the same" within this factor.
SIMILAR = 1.5

SOURCES = ("table1", "audit", "speed", "kef", "cost", "rates", "joint")

Runs = Mapping[str, pd.DataFrame]


class Entry(NamedTuple):
    anchor: str
    claim: str
    published: str
    # Our values, one for each run, or a text where there is no interval to give.
    ours: pd.Series | str
    verdict: str
    command: str
    style: str = ".2f"

    def record(self) -> dict[str, Any]:
        """With ``ours`` as shown, and any ``mean``, ``low`` and ``high`` to all their digits."""
        fields = self._asdict()
        values, style = fields["ours"], fields.pop("style")
        if isinstance(values, str):
            return fields
        if values.empty:
            return fields | {"ours": "–"}
        estimate = summaries.intervals(values.to_frame()).iloc[0].drop("runs")
        return fields | {"ours": with_interval(estimate, style), **estimate}


def entries(runs: Runs) -> pd.DataFrame:
    """``runs`` has the rows of each of the `SOURCES`. The index says which part an entry is in."""
    parts = {
        "table1": _table1,
        "paper": _paper_claims,
        "slides_table": _slides_table,
        "slides": _slides_claims,
    }
    tables = {name: pd.DataFrame(map(Entry.record, part(runs))) for name, part in parts.items()}
    return pd.concat(tables).droplevel(1)


def compare(values: pd.Series, published: float, higher_is_better: bool = True) -> str:
    """The verdict on a published figure."""
    if values.count() < 2:
        return "too few runs"
    _, low, high = mean_interval(values)
    if low - MARGIN <= published <= high + MARGIN:
        return "agrees" if high - low <= WIDEST else "undecided"
    return "ours is better" if (low > published) == higher_is_better else "ours is worse"


def judge(effect: pd.Series) -> str:
    """The verdict on a claim that the mean ``effect`` is positive."""
    _, low, high = mean_interval(effect)
    return "holds" if low > 0 else "fails" if high < 0 else "not shown"


def _command(experiment: str, datasets: str = "", methods: str = "") -> str:
    chosen = [f"--{k} {v}" for k, v in (("datasets", datasets), ("methods", methods)) if v]
    return " ".join(["nkc reproduce", experiment, "--profile paper", *chosen])


def _effect(anchor: str, claim: str, published: str, effect: pd.Series, command: str) -> Entry:
    effect = effect.dropna()
    verdict = judge(effect) if len(effect) > 1 else "too few runs"
    return Entry(anchor, claim, published, effect, verdict, command, "+.3f")


def _ratio(anchor: str, claim: str, ratio: float, holds: bool, command: str) -> Entry:
    return Entry(anchor, claim, "–", f"{ratio:.2f}×", "holds" if holds else "fails", command)


def _similar(ratio: float) -> bool:
    return bool(1 / SIMILAR <= ratio <= SIMILAR)


def _scores(rows: pd.DataFrame, dataset: str, method: str) -> pd.Series:
    own = rows[(rows["dataset"] == dataset) & (rows["method"] == method)]
    return own.set_index("run")["log_likelihood"]


def _table1(runs: Runs) -> Iterator[Entry]:
    for (name, method), figure in summaries.published().items():
        ours = _scores(runs["table1"], name, method)
        yield Entry(
            f"table1-{name}-{method.lower()}",
            f"{TITLES[name]}, {method}",
            number(figure),
            ours,
            compare(ours, figure),
            _command("table1", name, method),
        )


def _paper_claims(runs: Runs) -> Iterator[Entry]:
    rows, paper = runs["table1"], summaries.published()
    counts = summaries.published("n_parameters")
    equal = (
        rows.groupby(["dataset", "method"])["n_parameters"].first().reindex(counts.index) == counts
    )
    yield Entry(
        "parameter-counts",
        "The table of parameter counts",
        f"{len(counts)} counts",
        f"{equal.sum()} equal",
        "agrees" if equal.all() else "differs",
        _command("table1", ",".join(table1.ARTIFICIAL)) + " --runs 1",
    )
    single = runs["audit"].query("variant == 'd1'")
    for name in single["dataset"].unique():
        lead = _scores(rows, name, "NKC3") - _scores(single, name, "NKC3")
        claim = f"d = 3 beats d = 1: {TITLES[name]}"
        yield _effect(f"one-term-{name}", claim, "–", lead, _command("audit", name, "NKC3"))
    for rival, names in (("LSCDE", ()), ("CVAE", ("mixture200", "mixture300"))):
        for name in (*table1.BENCHMARKS, *names):
            behind, ahead = paper[name][["NKC3", rival]].sort_values().index
            yield _effect(
                f"order-{rival.lower()}-{name}",
                f"{ahead} beats {behind}: {TITLES[name]}",
                number(paper[name, ahead] - paper[name, behind], "+.2f"),
                _scores(rows, name, ahead) - _scores(rows, name, behind),
                _command("table1", name, f"NKC3,{rival}"),
            )
    truth = rows.pivot_table("true_log_likelihood", "run", "dataset")
    short = {n: truth.get(n, np.nan) - _scores(rows, n, "LSCDE") for n in table1.ARTIFICIAL}
    yield _effect(
        "lscde-degrades",
        "LSCDE falls further short with 300 inputs than 50",
        number(paper["mixture50", "LSCDE"] - paper["mixture300", "LSCDE"], "+.2f"),
        short["mixture300"] - short["mixture50"],
        _command("table1", "mixture50,mixture300", "LSCDE"),
    )
    seconds = runs["speed"].pivot_table("seconds", "variant", "method")
    slower = seconds.loc["selection", ["NKC3", "CVAE"]].min() / seconds.loc["selection", "LSCDE"]
    alike = seconds.loc["one_candidate", "NKC3"] / seconds.loc["one_candidate", "CVAE"]
    command = _command("speed", "27000x50")
    yield _ratio("lscde-fastest", "LSCDE is fastest: next time ÷ its", slower, slower > 1, command)
    yield _ratio("equal-cost", "NKC and CVAE cost about the same", alike, _similar(alike), command)


def _slides_table(runs: Runs) -> Iterator[Entry]:
    rows = runs["joint"].query("variant == 'published'")
    for (name, method), figure in summaries.published("negative_log_likelihood").items():
        ours = -_scores(rows, name, method)
        yield Entry(
            f"nll-{name}-{method.lower()}",
            f"{TITLES[name]}, {method}",
            number(figure),
            ours,
            compare(ours, figure, higher_is_better=False),
            _command("joint", name, method),
        )


def _slides_claims(runs: Runs) -> Iterator[Entry]:
    ten = runs["cost"].query("d == 10 and variant != 'memory'").set_index("method")["seconds"]
    quicker = ten["full"] / ten["nystrom100"]
    claim = "Nyström is quicker: d = 10, m = 100"
    yield _ratio("nystrom-quicker", claim, quicker, quicker > SIMILAR, _command("cost"))
    divergence = runs["kef"].pivot(index="run", columns=["dataset", "method"], values="divergence")
    for shape in ("ring", "grid"):
        own = divergence[f"{shape}10"].mean()
        for kind, method in (("m", "random100"), ("basis size", "random1000")):
            ratio = own[method] / own["nystrom100"]
            claim = f"Random dimensions do about as well, at equal {kind}: {shape}"
            yield _ratio(
                f"{method}-{shape}", claim, ratio, _similar(ratio), _command("kef", f"{shape}10")
            )
    for name in sorted(set(runs["kef"]["dataset"]), key=lambda name: (name[:4], int(name[4:]))):
        yield _effect(
            f"autoencoder-{name}",
            f"Nyström (m = 167) beats the auto-encoder: {name[:4]}, d = {name[4:]}",
            "–",
            np.log(divergence[name, "autoencoder"] / divergence[name, "nystrom167"]),
            _command("kef", name, "nystrom167,autoencoder"),
        )
    ends = runs["rates"].pivot(index="run", columns=["rows", "method"], values="divergence")
    gain = np.log(ends[runs["rates"]["rows"].min()] / ends[runs["rates"]["rows"].max()])
    for method, title in (("full", "The full solution"), ("nystrom_third", "Nyström with θ = 1/3")):
        anchor = f"converges-{method.partition('_')[0]}"
        yield _effect(
            anchor, f"{title} converges", "–", gain[method], _command("rates", "", method)
        )
    for anchor, claim, notebook in (
        ("ring-figure", "Ring: sample and score", "ring_and_grid"),
        ("grid-figure", "Grid: sample and score", "ring_and_grid"),
        ("failure-figure", "The failure with separated conditionals", "failures"),
        ("samples-figure", "Samples of the unconditional and conditional models", "joint"),
        ("data-sizes", "The sizes of the two tables", "joint"),
    ):
        command = f"papermill notebooks/{notebook}.ipynb mine.ipynb"
        yield Entry(anchor, claim, "–", "–", "rebuilt", command)
