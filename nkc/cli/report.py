"""The report: one HTML page that needs no network."""

import base64
import io
from collections.abc import Callable
from html import escape
from pathlib import Path
from string import Template

import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import nkc
from nkc import plots
from nkc.cli.assessment import Assessment, formatted_scores, verdicts

_EXAMPLES = 6
_SHOWN_COLUMNS = 12


def render(result: Assessment, source: str, seed: int, notes: list[str]) -> str:
    """The user's text is escaped, and is kept out of the pictures, where $ would start maths."""
    order = np.argsort(result.dist.ppf(0.5))
    rows = order[np.unique(np.linspace(0.05, 0.95, _EXAMPLES) * len(order) // 1).astype(int)]
    template = Template(Path(__file__).with_name("report.html").read_text(encoding="utf-8"))
    return template.substitute(
        target=escape(str(result.y.name)),
        source=escape(source),
        n_train=f"{result.n_train:,}",
        n_held=f"{len(result.y):,}",
        seed=seed,
        version=nkc.__version__,
        verdicts=_items(verdicts(result)),
        warnings=_items(notes or ["None."]),
        scores=formatted_scores(result).to_html(border=0),
        calibration=_picture(lambda figure: _draw_calibration(figure, result), 3.2),
        examples=_picture(lambda figure: _draw_examples(figure, result, rows), 5),
        example_rows=_example_table(result, rows).to_html(border=0),
        inputs=_input_table(result.X).to_html(border=0),
    )


def _items(texts: list[str]) -> str:
    return "\n".join(f"<li>{escape(text)}</li>" for text in texts)


def _picture(draw: Callable[[Figure], None], height: float) -> str:
    with matplotlib.style.context(plots.STYLE):
        figure, png = Figure((9, height)), io.BytesIO()
        draw(figure)
        figure.savefig(png, format="png", dpi=130)
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()


def _draw_calibration(figure: Figure, result: Assessment) -> None:
    left, right = figure.subplots(1, 2)
    plots.calibration(result.dist, result.y, ax=left)
    plots.pit_histogram(result.dist, result.y, ax=right)


def _draw_examples(figure: Figure, result: Assessment, rows: np.ndarray) -> None:
    for number, row in enumerate(rows, 1):
        ax, dist = figure.add_subplot(2, 3, number), result.dist[row]
        target = result.y.iloc[row]
        low, high = dist.interval(0.99)
        y = np.linspace(min(low[0], target), max(high[0], target), 500)
        plots.densities(dist, y, ax=ax)
        for piece, ends in enumerate(dist.hdr(0.9)[0]):
            inside = np.linspace(ends[0], ends[1], 200)
            label = None if piece else "90% region"
            ax.fill_between(inside, dist.pdf(inside), color="C0", alpha=0.25, lw=0, label=label)
        modes = dist.modes()[0]
        ax.plot(modes, dist.pdf(modes), "o", color="C1", label="modes")
        ax.axvline(target, color="black", ls="--", lw=1, label="observed")
        ax.set(title=_place(result, row), xlabel="target", ylim=(0, None))
    figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=3)


def _place(result: Assessment, row: int) -> str:
    return f"{result.y.index.name} {result.y.index[row]}"


def _example_table(result: Assessment, rows: np.ndarray) -> pd.DataFrame:
    dist = result.dist[rows]
    answers = {
        "observed": [f"{y:.5g}" for y in result.y.iloc[rows]],
        "modes": ["; ".join(f"{mode:.4g}" for mode in modes) for modes in dist.modes()],
        "90% region": ["; ".join(f"{a:.4g} to {b:.4g}" for a, b in r) for r in dist.hdr(0.9)],
    }
    inputs = result.X.iloc[rows, :_SHOWN_COLUMNS].astype(object).map(_cell).reset_index(drop=True)
    table = pd.concat([pd.DataFrame(answers), inputs], axis=1)
    return table.set_axis([_place(result, row) for row in rows]).T


def _cell(value: object) -> str:
    if pd.isna(value):  # type: ignore[call-overload]
        return "missing"
    return f"{value:.6g}" if isinstance(value, float) else str(value).removesuffix(" 00:00:00")


def _input_table(X: pd.DataFrame) -> pd.DataFrame:
    kinds = {"f": "numbers", "M": "dates"}
    return pd.DataFrame(
        {
            "read as": [kinds.get(column.dtype.kind, "categories") for _, column in X.items()],
            "missing in held-out rows": X.isna().mean().map("{:.0%}".format),
        },
        X.columns,
    )
