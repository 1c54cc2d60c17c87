"""The paper's figures, drawn from one data set's tables."""

from pathlib import Path

import pandas

from benchmarks.bench import accuracy_curve
from shared.plotting import curve, figure, log_axis


def draw_all(folder: Path) -> None:
    tables = {path.stem: pandas.read_csv(path) for path in folder.glob("*.csv")}
    paper, compact, heads = tables["paper"], tables["compact"], tables["heads"]
    by_snr, by_rate = (heads[heads.method == f"SC-AIT by {key}"] for key in ("SNR", "CR"))

    with figure([folder / "accuracy.png"], columns=2) as (snr, symbols):
        series = {
            "paper recipe": (paper[paper.cr == 1], paper),
            "compact": (compact[compact.symbols == 12], compact),
            "SC-AIT": (by_snr[by_snr.variant == by_snr.snr_db.clip(lower=0)], None),
        }
        for number, (label, (fixed_length, table)) in enumerate(series.items()):
            accuracy_curve(snr, number, label, fixed_length, "snr_db")
            if table is None:
                table = by_rate.assign(symbols=by_rate.cr * paper.symbols.max())
            accuracy_curve(symbols, number, label, table[table.snr_db == 0], "symbols")
        snr.set(xlabel="SNR (dB)", ylabel="Accuracy (%)", title="CR 1, or 12 compact symbols")
        symbols.set(xlabel="Complex symbols", title="0 dB")
        log_axis(symbols)
        for panel in (snr, symbols):
            panel.set_ylim(85, 99)

    with figure([folder / "prenet.png"], columns=2) as (ranks, loss):
        channels = tables["channels"].groupby(tables["channels"].index // 16).mean()
        for number, name in enumerate(("mean", "deviation")):
            curve(ranks, number, f"channel {name}", channels["rank"], channels[name])
        ranks.set(xlabel="Rank of the channel, in groups of 16", ylabel="Value after ACC")
        for number, (name, label) in enumerate((("prenet", "Pre-Net"), ("table", "table")), 2):
            curve(loss, number, label, tables["prenet"].snr_db, tables["prenet"][name])
        loss.set(xlabel="SNR (dB)", ylabel="Mean squared error")
