"""A table as LaTeX, for `\\input` in a paper that loads `booktabs` and `graphicx`."""

import textwrap

from pylatexenc.latexencode import unicode_to_latex

from shared.errors import printable
from ssac.report.study_tables import Entry, Sheet

# A float cannot break across pages, so a longer table becomes several.
ROWS_A_PAGE = 45
COLUMN_CHARACTERS = 62


def escape(text: str) -> str:
    """Text that prints as it reads. A script that pdfLaTeX lacks is left for XeLaTeX."""
    escaped: str = unicode_to_latex(printable(text), unknown_char_warning=False)
    return escaped.replace("|", r"\textbar{}").replace("--", "-{}-")


def _cell(entry: Entry, number: bool) -> str:
    text, interval = escape(entry.text), escape(entry.interval)
    if number:
        text = "--" if text == "-" else text.replace("-", "$-$")
        interval = interval.replace("-", "$-$")
    text = rf"\textbf{{{text}}}" if entry.bold else f"{{{text}}}"  # or `\\` would take a `[`
    return text + (rf" {{\scriptsize {interval}}}" if interval else "")


def as_latex(sheet: Sheet) -> str:
    """Floats of one column's width or of the page's. One that is wider still is scaled to fit."""
    heads = [textwrap.wrap(title, 16) or [""] for title in sheet.columns]
    texts = zip(heads, *([[str(entry)] for entry in row] for row in sheet.rows), strict=True)
    width = sum(2 + max(len(line) for cell in column for line in cell) for column in texts)
    kind = "table" if width <= COLUMN_CHARACTERS else "table*"
    aligns = "l" * sheet.keys + "r" * (len(heads) - sheet.keys)
    header = " & ".join(
        rf"\begin{{tabular}}[b]{{@{{}}{align}@{{}}}}"
        + r"\\".join(f"{{{escape(line)}}}" for line in lines)
        + r"\end{tabular}"
        for align, lines in zip(aligns, heads, strict=True)
    )
    lines = [r"% Needs \usepackage{booktabs,graphicx}"]
    for first in range(0, len(sheet.rows), ROWS_A_PAGE):
        lines += [
            rf"\begin{{{kind}}}[tp]\centering\footnotesize\setlength{{\tabcolsep}}{{4pt}}",
            rf"\caption{{{escape(sheet.caption)}{' Continued.' if first else ''}}}"
            + ("" if first else rf"\label{{tab:{sheet.name}}}"),
            r"\smallskip\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{aligns}}}\toprule",
            rf"{header} \\ \midrule",
        ]
        for place, row in enumerate(sheet.rows[first : first + ROWS_A_PAGE], first):
            cells = (_cell(entry, column >= sheet.keys) for column, entry in enumerate(row))
            gap = r"\addlinespace " if place > first and place in sheet.breaks else ""
            lines.append(gap + " & ".join(cells) + r" \\")
        lines += [r"\bottomrule\end{tabular}}", rf"\end{{{kind}}}"]
    return "\n".join(lines) + "\n"
