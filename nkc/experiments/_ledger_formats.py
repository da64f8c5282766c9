"""A part of the ledger as a table for the book, with the same table to download."""

from html import escape
from urllib.parse import quote

import pandas as pd
from IPython.display import HTML

_SHOWN = ["claim", "published", "ours", "verdict"]
_NUMBERS = ["mean", "low", "high"]


def as_html(part: pd.DataFrame, filename: str) -> HTML:
    """Each claim opens to its command and its link. The downloads are held in the page itself."""
    safe = part.drop(columns=_NUMBERS).map(escape)
    safe["claim"] = [
        f'<details id="{line.anchor}"><summary>{line.claim}</summary><code>{line.command}</code> '
        f'<a href="#{line.anchor}">link</a></details>'
        for line in safe.itertuples()
    ]
    with pd.option_context("display.max_colwidth", None):
        table = safe[_SHOWN].to_html(border=0, index=False, escape=False, classes="ledger")
    files = {"CSV": ("csv", as_csv(part)), "LaTeX": ("tex", as_latex(part))}
    links = " or ".join(
        f'<a download="{filename}.{suffix}" href="data:text/plain;charset=utf-8,{quote(text)}">'
        f"{kind}</a>"
        for kind, (suffix, text) in files.items()
    )
    return HTML(f"{table}<p>Download as {links}.</p>")


def as_csv(part: pd.DataFrame) -> str:
    """With plain minus signs, and no leading plus, which a spreadsheet takes for a formula."""
    plain = part.replace({"^–$": "", "−": "-", r"\+": ""}, regex=True)
    plain[_NUMBERS] = part[_NUMBERS].map("{:.6g}".format, na_action="ignore")
    plain["ours"] = plain["mean"].where(plain["mean"].notna(), plain["ours"])
    columns = ["anchor", "claim", "published", "ours", "low", "high", "verdict", "command"]
    return plain[columns].to_csv(index=False, lineterminator="\n")


def as_latex(part: pd.DataFrame) -> str:
    """A tabular that needs no package."""
    symbols = {
        "−": "$-$",
        "–": "--",
        "×": r"$\times$",
        "÷": r"$\div$",
        "θ": r"$\theta$",
        "ö": r"\"o",
    }
    lines = [" & ".join(row) + r" \\" for row in [_SHOWN, *part[_SHOWN].to_numpy()]]
    body = "\n".join([lines[0], r"\hline", *lines[1:]]).translate(str.maketrans(symbols))
    return f"\\begin{{tabular}}{{llll}}\n{body}\n\\end{{tabular}}\n"
