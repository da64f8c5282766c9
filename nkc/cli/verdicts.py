"""What the held-out scores say, in plain words."""

import numpy as np
import pandas as pd

from nkc.cli import chance
from nkc.cli.assessment import Assessment
from nkc.cli.wording import number

# That of 2.5 standard errors.
_CHANCE = 0.006
_FEW_ROWS, _FEW_GROUPS = 50, 20


def score_table(result: Assessment) -> pd.DataFrame:
    styles = {"log-likelihood": "{:,.3f}".format, "90% coverage": "{:.0%}".format}
    return result.scores.apply(lambda column: column.map(styles.get(column.name, number)))


def verdicts(result: Assessment) -> list[str]:
    held, units = result.split.held, result.gain.units
    found = [_comparison(result), _calibration(result), totals(result)]
    if "group" in held.roles and units < _FEW_GROUPS:
        found.append(f"With {units} held-out group(s), all these scores are rough.")
    elif len(held) < _FEW_ROWS:
        found.append(f"With {len(held)} held-out rows, all these scores are rough.")
    return found


def caveats(result: Assessment) -> list[str]:
    """How weights, censoring and point masses enter the scores."""
    held, found = result.split.held, []
    if "weight" in held.roles:
        found.append(f"Both fits, and every score, are weighted by {held.roles['weight'].name!r}.")
    if held.censored.any():
        found.append(
            f"{held.censored.sum():,} held-out targets are censored. Each scores the log of the "
            "probability of reaching its value, and the line is fitted by that rule too. CRPS and "
            "counted coverage need exact targets, and are left out."
        )
    if result.dist._has_point_masses:
        found.append("Both models score a count or a point mass by its probability.")
    return found


def totals(result: Assessment) -> str:
    held = result.split.held
    if held.censored.any():
        return "Totals are not compared, since a censored target's true size is unknown."
    weights, y = held.weights, held.y.to_numpy()
    gap = chance.average(result.means - y, held)
    # Rows that happen to lack a rare large target would understate their own spread.
    expected = float(np.linalg.norm(weights * result.dist.std()) / weights.sum())
    gap = gap._replace(error=max(gap.error, expected))
    finding = ("too low", "within chance", "too high")[gap.side() + 1]
    predicted, observed = weights @ result.means, weights @ y
    relative = f" ({predicted / observed - 1:+.1%})" if y.min() >= 0 and observed else ""
    error = f", with a standard error of {number(gap.error * weights.sum(), 2)}"
    return (
        f"The {'weighted ' * ('weight' in held.roles)}predicted means add up to "
        f"{number(predicted)}{relative} against {number(observed)} observed"
        f"{error * (gap.units > 1)}: {finding if gap.units > 1 else 'too few rows to judge'}."
    )


def _comparison(result: Assessment) -> str:
    gain, grouped = result.gain, "group" in result.split.held.roles
    if not np.isfinite(gain.mean):
        loser = "The model" if np.isinf(result.scores.iat[0, 0]) else "The linear baseline"
        return f"{loser} gives no probability to some held-out target, so the two cannot compare."
    comparison = (
        "The model predicts worse than",
        "These rows cannot tell the model from",
        "The model predicts better than",
    )[gain.side() + 1]
    error = f"a standard error of {gain.error:,.3f}" + f" over {gain.units:,} groups" * grouped
    return (
        f"{comparison} {result.baseline}: the difference in log-likelihood is {gain.mean:+,.3f} "
        f"per row, with {error if gain.units > 1 else 'too little held out for a standard error'}."
    )


def _calibration(result: Assessment) -> str:
    held, inside = result.split.held, result.pit_within(0.05, 0.95)
    share = f"{chance.average(inside, held).mean:.0%}"
    honesty = ("so they are too narrow", "which is within chance of 90%", "so they are too wide")[
        chance.share_side(inside, held, 0.9, _CHANCE) + 1
    ]
    if held.censored.any():
        return (
            f"Its 90% intervals hold an estimated {share} of the held-out targets, {honesty}. A "
            "censored target is spread beyond its value by the model's own probabilities, "
            "so faults out there go unseen."
        )
    covered = f"{result.scores['90% coverage'].iloc[0]:.0%}"
    if covered == share or not result.dist._has_point_masses:
        return f"Its 90% intervals hold {covered} of the held-out targets, {honesty}."
    return (
        f"Its 90% intervals hold {covered} of the held-out targets, as they take in whole point "
        f"masses. With ties broken at random they hold {share}, {honesty}."
    )
