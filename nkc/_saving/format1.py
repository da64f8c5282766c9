"""From format 1, which held whatever attributes a model had, to format 2.

The numbers here are those that format 1 took from the code. They must never change, so this
module imports none of them.
"""

from typing import Any

import numpy as np

from nkc._saving.container import Saved

_CONDITIONAL = ("NKC", "AdaptiveNKC", "KCEF", "CVAE", "LSCDE")


def upgrade(model: Saved) -> None:
    """Change one model in place. The caller sees to any models inside it."""
    if model.name == "NKC":
        model.settings.setdefault("w0", False)
    state = model.state
    if "n_features_in_" not in state:
        return  # The estimator that a Chain copies is seldom fitted.
    if model.name in _CONDITIONAL:
        plans = state.get("_plans")
        state["_plans"] = plans and [_plan(plan) for plan in plans]
    if model.name in ("KEF", "KCEF"):
        state["_f"] = _expansion(state["_f"])
    match model.name:
        case "NKC":
            state.setdefault("_constant_unit", False)
            state["_tail"] = 0.1
        case "KCEF":
            state["_box"] = _box(state["_f"], state["_base_scale"])
        case "RNADE":
            state["_log_std_limit"] = 20.0


def _plan(plan: dict[str, Any]) -> dict[str, Any]:
    return {"levels": (), "cycles": (), "fill": 0.0} | plan


def _expansion(f: dict[str, Any]) -> dict[str, Any]:
    (width, input_width), (y, x) = f["kernel"], f["centers"]
    return f | {"kernel": {"width": width, "input_width": input_width}, "centers": {"y": y, "x": x}}


def _box(f: dict[str, Any], base_scale: float) -> dict[str, np.ndarray]:
    centers, reach = f["centers"]["y"], 7 * f["kernel"]["width"]
    low = np.minimum(centers.min(axis=0) - reach, -6 * base_scale)
    high = np.maximum(centers.max(axis=0) + reach, 6 * base_scale)
    return {"low": low, "high": high, "tail": 2 * base_scale**2 / (high - low)}
