"""A measured trace, checked and turned into SNR against time."""

import re
from pathlib import Path

import numpy as np

from channel.traces.cells import MISSING, parse_number
from channel.traces.table import Column, read_columns
from channel.traces.times import read_times
from shared.bundle import checksum
from shared.config.schema.links import TraceLink
from shared.config.yaml_file import read_text
from shared.errors import InputError
from shared.signals import Floats

MAX_BYTES = 200_000_000
SNR_RANGE_DB = (-40.0, 80.0)
POWER_RANGE_DBM = (-200.0, -1.0)
# With `gaps: outage`, rows this many usual periods apart have a gap between them.
GAP_PERIODS = 5


class Trace:
    """`snr_db[i]` holds from `time_s[i]`, and the first row is at time 0. NaN is an outage."""

    def __init__(self, spec: TraceLink) -> None:
        self._spec, self._name = spec, Path(spec.path).name
        text = read_text(Path(spec.path), MAX_BYTES)
        self._checksum = checksum(text.encode())[:12]
        try:
            values, times = read_columns(text, spec.column, spec.time_column)
            self._column, self._rows = values.name, len(values.cells)
            self._settle(*self._samples(values, times))
        except InputError as error:
            raise InputError(f"{spec.path}: {error}") from None

    def _samples(self, values: Column, times: Column | None) -> tuple[Floats, Floats]:
        snr_db = _read_snr(values, self._spec)
        if times is None:
            return np.arange(len(snr_db)) * (self._spec.sample_period_s or 0), snr_db
        timed = [row for row, cell in enumerate(times.cells) if cell.casefold() not in MISSING]
        if not timed:
            raise InputError(f"column '{times.name}' holds no times.")
        times = Column(times.name, [times.lines[r] for r in timed], [times.cells[r] for r in timed])
        time_s = read_times(times, self._spec.time_unit, self._spec.time_format)
        order = -1 if time_s[-1] < time_s[0] and (np.diff(time_s) <= 0).all() else 1  # newest first
        if (backwards := order * np.diff(time_s) < 0).any():
            raise times.error(
                int(backwards.argmax()) + 1, "is earlier than the row above. Sort by time."
            )
        return time_s[::order] - time_s.min(), snr_db[timed][::order]

    def _settle(self, time_s: Floats, snr_db: Floats) -> None:
        known = np.flatnonzero(~np.isnan(snr_db))
        if not len(known):
            raise InputError(f"column '{self._column}' holds no values.")
        self.missing = self._rows - len(known)
        self.time_s, place = np.unique(time_s.round(6), return_inverse=True)
        self.repeated = len(time_s) - len(self.time_s)
        self.snr_db = np.full(len(self.time_s), np.nan)
        last = known[np.append(np.diff(place[known]) > 0, True)]
        self.snr_db[place[last]] = snr_db[last]

        period_s = float(np.median(np.diff(self.time_s))) if len(self.time_s) > 1 else 1.0
        self.span_s = float(self.time_s[-1]) + period_s
        if self._spec.start_s >= self.span_s:
            raise InputError(
                f"start_s is {self._spec.start_s:g}, but the trace lasts {self.span_s:g} s."
            )
        valid = ~np.isnan(self.snr_db)
        starts = np.concatenate([[-period_s], self.time_s[valid], [self.span_s]])
        self.longest_gap_s = float(np.diff(starts).max()) - period_s
        if self._spec.gaps == "hold":
            self.time_s, self.snr_db = self.time_s[valid], self.snr_db[valid]
        else:
            after = np.flatnonzero(np.diff(self.time_s) > GAP_PERIODS * period_s) + 1
            self.time_s = np.insert(self.time_s, after, self.time_s[after - 1] + period_s)
            self.snr_db = np.insert(self.snr_db, after, np.nan)

    def at(self, time_s: Floats) -> Floats:
        time_s = (time_s + self._spec.start_s).round(6)
        if self._spec.at_end == "loop":
            time_s = (time_s % self.span_s).round(6)
        return self.snr_db[np.maximum(np.searchsorted(self.time_s, time_s, "right") - 1, 0)]

    def describe(self, duration_s: float) -> str:
        spec = self._spec
        note = (
            f"{self._name} (SHA-256 {self._checksum}), column {self._column}: "
            f"{self._rows:,} samples over {self.span_s:,.9g} s, "
            f"{self.missing:,} missing, {self.repeated:,} with a repeated time."
        )
        if self.longest_gap_s > 1e-5:
            handling = "hold the last value" if spec.gaps == "hold" else "are outages"
            note += f" Gaps, of up to {self.longest_gap_s:,.9g} s, {handling}."
        if spec.start_s + duration_s > self.span_s + 1e-6:
            ending = "starts over" if spec.at_end == "loop" else "holds its last value"
            note += f" The run outlasts it, so it {ending}."
        return note


def _read_snr(column: Column, spec: TraceLink) -> Floats:
    """The column as SNR in dB, with NaN for missing values."""
    is_snr = spec.noise_floor_dbm is None and spec.received_power_dbm is None
    parsed = {cell: parse_number(cell) for cell in dict.fromkeys(column.cells)}
    low, high = SNR_RANGE_DB if is_snr else POWER_RANGE_DBM
    advice = (
        f"cannot be an SNR, which lies from {low:g} to {high:g} dB. For power in dBm, give "
        "noise_floor_dbm (RSSI) or received_power_dbm (noise). Leave a missing value empty."
        if is_snr
        else f"cannot be a power at a receiver, which lies from {low:g} to {high:g} dBm."
    )
    name = column.name.casefold()
    named_snr = bool(re.search("snr|sinr", name))
    named_power = bool(re.search("dbm|rssi|rsrp", name)) and not named_snr
    for cell, number in parsed.items():
        if number is None and cell.casefold() not in MISSING:
            raise column.error(
                column.cells.index(cell), "is not a number. Leave a missing value empty."
            )
        mislabelled = (named_power or "dbm" in cell.casefold()) if is_snr else named_snr
        if number is not None and (mislabelled or not low <= number <= high):
            raise column.error(column.cells.index(cell), advice)
    values: Floats = np.array([parsed[cell] for cell in column.cells], dtype=float)
    if spec.received_power_dbm is not None:
        return spec.received_power_dbm - values + spec.offset_db
    return values - (spec.noise_floor_dbm or 0) + spec.offset_db
