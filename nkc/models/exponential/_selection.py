"""What KEF and KCEF share in fitting: checks on their settings, and the choice of a candidate."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from nkc import _checks
from nkc._training import flushing_denormals, progress_bar
from nkc.models.exponential import _solvers
from nkc.models.exponential._expansion import Expansion, Kernel, Points


def check_settings(model: Any, solvers: Sequence[str]) -> None:
    _checks.check_choice("solver", model.solver, solvers)
    _checks.check_choice("select", model.select, ("score_matching", "likelihood"))
    _checks.check_count("n_centers", model.n_centers)
    _checks.check_count("n_draws", model.n_draws)
    _checks.check_non_negative("jitter", model.jitter)


def warn_of_rounding(y: np.ndarray, width: float) -> None:
    """Ĵ falls without limit as a kernel narrows onto repeated values, on held-out rows too."""
    for j, column in enumerate(y.T):
        values = np.unique(column)[:, None]
        if 1 < len(values) < len(column) / 2:
            step = np.median(KDTree(values).query(values, k=2)[0][:, 1])
            if width < step:
                warnings.warn(
                    f"Ties: the kernel is narrower than the steps between the values of column "
                    f"{j}, so the density has spikes on them. Add uniform noise of ± half a step.",
                    _checks.DataWarning,
                    stacklevel=3,
                )


def best_expansion(
    model: Any,
    data: Points,
    kernels: Sequence[Kernel],
    penalties: Sequence[float],
    precision: float,
    loss: Callable[[Expansion], float] | None,
    rng: np.random.Generator,
) -> tuple[Expansion, float, np.ndarray]:
    """The fit of least loss, its penalty, and all the losses (kernels, penalties).

    With one candidate there need be no ``loss``, and its entry is NaN.
    """
    n, d = data.y.shape
    basis = _solvers.draw_basis(model.solver, n, d, model.n_centers, rng)
    fits: list[Expansion] = []
    with progress_bar(model, len(kernels)) as progress, flushing_denormals():
        for kernel in kernels:
            fits += _solvers.solve(
                model.solver, data, basis, kernel, penalties, precision, model.jitter
            )
            progress.update()
        losses = np.array([loss(f) if loss else np.nan for f in fits])
    best = int(np.where(np.isnan(losses), np.inf, losses).argmin())
    return fits[best], penalties[best % len(penalties)], losses.reshape(len(kernels), -1)
