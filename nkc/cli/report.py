"""The report: one HTML page that needs no network."""

from functools import partial
from html import escape
from pathlib import Path
from string import Template

import numpy as np
import pandas as pd

import nkc
from nkc import plots
from nkc.cli import diagnosis, pictures, verdicts
from nkc.cli.assessment import Assessment
from nkc.cli.wording import cell, number

_EXAMPLES = 6
_SHOWN_COLUMNS = 12
_MAIN_INPUTS = 3


def render(result: Assessment, source: str, seed: int, notes: list[str]) -> str:
    """The user's text is escaped, and is kept out of the pictures, where $ would start maths."""
    held, order = result.split.held, np.argsort(result.means)
    rows = order[np.unique(np.linspace(0.05, 0.95, _EXAMPLES) * len(order) // 1).astype(int)]
    importances = diagnosis.importances(result, seed)
    draws = np.random.default_rng([seed, 1]).uniform(size=len(held))
    pits = {"pits": result.below + draws * (result.upto - result.below), "weights": held.weights}
    template = Template(Path(__file__).with_name("report.html").read_text(encoding="utf-8"))
    return template.substitute(
        target=escape(str(held.y.name)),
        source=escape(source),
        n_train=f"{len(result.split.train):,}",
        n_held=f"{len(held):,}",
        how=escape(result.split.how),
        seed=seed,
        version=nkc.__version__,
        verdicts=_items(verdicts.verdicts(result)),
        warnings=_items(notes or ["None."]),
        scores=_table(verdicts.score_table(result)),
        caveats=escape(" ".join(verdicts.caveats(result))),
        importances=_bars(importances),
        totals=_totals(result),
        calibration=pictures.png(partial(plots._calibration, **pits), (4, 3)),
        histogram=pictures.png(partial(plots._pit_histogram, **pits), (4, 3)),
        parts=_parts(result, importances),
        examples="\n".join(_example(result, row) for row in rows),
        example_rows=_table(_example_table(result, rows, importances)),
        inputs=_table(_input_table(result)),
    )


def _items(texts: list[str]) -> str:
    return "\n".join(f"<li>{escape(text)}</li>" for text in texts)


def _table(frame: pd.DataFrame) -> str:
    with pd.option_context("display.max_colwidth", None):
        return f'<div class="scroll">{frame.to_html(border=0)}</div>'


def _bars(importances: pd.Series) -> str:
    longest = max(importances.max(), 0.05)
    rows = [
        f"<tr><th>{escape(str(name))}</th><td>{round(fall, 3) + 0.0:,.3f}</td>"
        f'<td class="bar"><div style="width: {max(fall, 0) / longest:.1%}"></div></td></tr>'
        for name, fall in importances.head(_SHOWN_COLUMNS).items()
    ]
    rest = f"<p>The other {len(importances) - len(rows):,} inputs matter less.</p>"
    return f"<table><tbody>{''.join(rows)}</tbody></table>" + rest * (len(importances) > len(rows))


def _totals(result: Assessment) -> str:
    verdict = f"<p>{escape(verdicts.totals(result))}</p>"
    if result.split.held.censored.any():
        return verdict
    table = diagnosis.by_parts(result, pd.Series(result.means))
    shown = table[["rows", "predicted mean", "observed mean"]]
    return f"{verdict}<h3>From low predictions to high ones</h3>{_table(shown)}"


def _parts(result: Assessment, importances: pd.Series) -> str:
    """A table for each main input, and one for the time: the flag's, or else the first date."""
    held = result.split.held
    dates = (column for _, column in held.X.items() if column.dtype.kind == "M")
    time = held.roles.get("time", next(dates, None))
    main = [name for name in importances.index if time is None or name != time.name]
    columns = {f"By {name}": held.X[name] for name in main[:_MAIN_INPUTS]}
    if time is not None:
        columns[f"Over time, by {time.name}"] = time
    return "\n".join(
        f"<h3>{escape(title)}</h3>{_table(diagnosis.by_parts(result, column))}"
        for title, column in columns.items()
    )


def _example(result: Assessment, row: int) -> str:
    y, place = result.split.held.y, _place(result, row)
    picture = pictures.png(
        partial(pictures.example, dist=result.dist[row], target=y.iloc[row]), (3.3, 2.3)
    )
    return (
        f'<figure><b>{place}</b><img src="{picture}" alt="The predicted distribution of {place}">'
        f"<figcaption>{escape(str(y.name))}</figcaption></figure>"
    )


def _place(result: Assessment, row: int) -> str:
    lines = result.split.held.y.index
    return f"{lines.name} {lines[row]}"


def _example_table(result: Assessment, rows: np.ndarray, importances: pd.Series) -> pd.DataFrame:
    dist, held = result.dist[rows], result.split.held.take(rows)
    answers = {
        "observed": [
            "at least " * int(limit) + number(y, 5)
            for y, limit in zip(held.y, held.censored, strict=True)
        ],
        "mean": [*map(number, result.means[rows])],
        "modes": ["; ".join(map(number, modes)) for modes in dist.modes()],
        "90% region": [
            "; ".join(" to ".join(dict.fromkeys(map(number, piece))) for piece in region)
            for region in dist.hdr(0.9)
        ],
    }
    inputs = held.X[importances.index[:_SHOWN_COLUMNS]].astype(object).map(cell)
    table = pd.concat([pd.DataFrame(answers), inputs.reset_index(drop=True)], axis=1)
    return table.set_axis([_place(result, row) for row in rows]).T


def _input_table(result: Assessment) -> pd.DataFrame:
    kinds, X = {"f": "numbers", "M": "dates"}, result.split.held.X
    used = {plan.name for plan in result.model._plans or ()}
    return pd.DataFrame(
        {
            "used": ["yes" if name in used else "no" for name in X.columns],
            "read as": [kinds.get(column.dtype.kind, "categories") for _, column in X.items()],
            "missing in held-out rows": X.isna().mean().map("{:.0%}".format),
        },
        X.columns,
    )
