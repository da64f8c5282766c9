"""The report's pictures. They hold none of the user's text, which the page sets beside them."""

import base64
import io
from collections.abc import Callable

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nkc import plots
from nkc._distributions.discrete import PointMassDistribution
from nkc.cli.wording import number
from nkc.distribution import Distribution


def png(draw: Callable[[Axes], object], size: tuple[float, float]) -> str:
    """As a data address."""
    with matplotlib.style.context(plots.STYLE):
        figure, content = Figure(size), io.BytesIO()
        draw(figure.add_subplot())
        for ax in figure.axes:
            for axis in (ax.xaxis, ax.yaxis):
                axis.set_major_formatter(lambda value, _: number(value, 12).replace("-", "−"))
        figure.savefig(content, format="png", dpi=150)
    return "data:image/png;base64," + base64.b64encode(content.getvalue()).decode()


def example(ax: Axes, dist: Distribution, target: float) -> None:
    """One row's distribution, with its 90% region and the observed target."""
    ends = [*dist.interval(0.99), np.array([target])]
    if isinstance(dist, PointMassDistribution):
        ends += dist._inner.interval(0.8)
    low, high, step = np.min(ends), np.max(ends), getattr(dist, "_step", 0)
    plots.densities(dist, np.linspace(low, max(high, low + step), 500), ax=ax)
    for start, end in dist.hdr(0.9)[0]:
        margin = max(step / 2, (high - low) / 100 * (start == end))
        ax.axvspan(start - margin, end + margin, color="C0", alpha=0.15, lw=0)
    ax.figure.axes[-1].axvline(target, color="C1", ls="--", lw=1.4, zorder=1)
    longest = max(len(number(end, 2)) for end in (low, high))
    ax.locator_params(axis="x", nbins=int(np.clip(22 // longest, 2, 6)))
    ax.set(xlabel="", ylim=(0, None))
    if ax.get_ylabel() == "density":
        # Its figures are long, and say little.
        ax.set_yticks([])
