"""A measured trace, checked and turned into SNR against time."""

import re
from pathlib import Path

import numpy as np

from channel.traces.cells import MAX_ROWS, MISSING, Column, parse_number, refuse
from channel.traces.json_log import is_json, read_json
from channel.traces.table import SAMPLE_ROWS, read_table
from channel.traces.times import read_times
from shared.bundle import checksum
from shared.config.schema.links import TraceLink
from shared.errors import InputError
from shared.signals import Floats
from shared.text import read_text

MAX_BYTES = 200_000_000
SNR_RANGE_DB = (-40.0, 80.0)
POWER_RANGE_DBM = (-200.0, -1.0)
# In a log with no steady period, rows this many usual steps apart have a gap between them.
GAP_STEPS = 5
# A clock may be set back by this much, or by GAP_STEPS. More is a restart or a second log.
CORRECTION_S = 10.0


class Trace:
    """`snr_db[i]` holds from `time_s[i]`, and the first row is at time 0. NaN is an outage."""

    def __init__(self, spec: TraceLink) -> None:
        text = read_text(spec.path, MAX_BYTES)
        self._spec, self._checksum = spec, checksum(text.encode())[:12]
        self._notes: list[str] = []
        try:
            values, *times = _read_columns(text, spec)
            self._column, self._rows = values.name, len(values)
            snr_db = self._read_snr(values)
            if times:
                self._settle(*self._order(times[0], snr_db))
            else:
                self._settle(np.arange(len(snr_db)) * (spec.sample_period_s or 0), snr_db)
        except InputError as error:
            raise InputError(f"{spec.path}: {error}") from None

    def _read_snr(self, column: Column) -> Floats:
        """The column as SNR in dB, with NaN for missing values and for impossible ones."""
        spec, name = self._spec, column.name.casefold()
        is_snr = spec.noise_floor_dbm is None and spec.received_power_dbm is None
        low, high = SNR_RANGE_DB if is_snr else POWER_RANGE_DBM
        codes, cells = column.factorize()
        values: Floats = np.array(list(map(parse_number, cells)), dtype=float)[codes]
        text = np.isnan(values) & ~cells.str.casefold().isin(MISSING)[codes]
        refuse(column, text, "is not a number. Leave a missing value empty.")
        present, impossible = ~np.isnan(values), (values < low) | (values > high)
        named_snr = re.search("snr|sinr", name)
        in_dbm = cells.str.contains("(?i)dbm").any()
        named_power = in_dbm or (re.search("dbm|rssi|rsrp", name) and not named_snr)
        if named_power if is_snr else named_snr:
            impossible = present
        if 2 * impossible.sum() > present.sum():
            advice = " For dBm, give noise_floor_dbm (RSSI) or received_power_dbm (noise)."
            kind = "an SNR in dB" if is_snr else "a power in dBm"
            refuse(
                column, impossible, f"cannot be {kind}, from {low:g} to {high:g}.{advice * is_snr}"
            )
        if len(odd := column[impossible]):
            example = f"such as {odd.iloc[0]:.20} on line {odd.index[0]}"
            self._notes.append(f"Impossible values count as missing: {len(odd):,}, {example}.")
        values[impossible] = np.nan
        if spec.received_power_dbm is not None:
            return spec.received_power_dbm - values + spec.offset_db
        return values - (spec.noise_floor_dbm or 0) + spec.offset_db

    def _order(self, times: Column, snr_db: Floats) -> tuple[Floats, Floats]:
        """The times and values of the rows that have a time, oldest first."""
        timed = ~times.str.casefold().isin(MISSING).to_numpy()
        if not len(times := times[timed]):
            raise InputError(f"column '{times.name}' holds no times.")
        time_s = read_times(times, self._spec.time_unit, self._spec.time_format)
        step_s = float(np.median(steps_s)) if len(steps_s := np.diff(np.unique(time_s))) else 0
        # Nothing in a log of 0, 20, 40 tells seconds from milliseconds, but its owner can.
        if step_s and not self._spec.time_unit and parse_number(times.iloc[0]) is not None:
            advice = "If that is wrong, give time_unit."
            self._notes.append(f"Its times are read as usually {step_s:.6g} s apart. {advice}")
        order = -1 if time_s[-1] < time_s[0] else 1  # newest first
        if (late_s := np.maximum.accumulate(order * time_s) - order * time_s).any():
            far = late_s > min(max(CORRECTION_S, GAP_STEPS * step_s), float(np.ptp(time_s)) / 2)
            refuse(times, far, "is much earlier than a row above. Sort by time, or split the log.")
            step = f"by up to {late_s.max():.6g} s, first on line {times.index[late_s > 0][0]}"
            self._notes.append(f"The clock steps back {step}, so the rows are sorted.")
        rows = np.arange(len(time_s))[::order][np.argsort(time_s[::order], kind="stable")]
        return time_s[rows] - time_s.min(), snr_db[timed][rows]

    def _settle(self, time_s: Floats, snr_db: Floats) -> None:
        spec, known = self._spec, np.flatnonzero(~np.isnan(snr_db))
        if not len(known):
            raise InputError(f"column '{self._column}' holds no values.")
        self.time_s, place = np.unique(time_s.round(6), return_inverse=True)
        self.missing, self.repeated = self._rows - len(known), len(time_s) - len(self.time_s)
        self.snr_db = np.full(len(self.time_s), np.nan)
        last = known[np.append(np.diff(place[known]) > 0, True)]
        self.snr_db[place[last]] = snr_db[last]

        steps_s = np.diff(self.time_s)
        period_s = float(np.median(steps_s)) if len(steps_s) else 1.0
        if spec.gaps == "outage" and spec.time_column is not None and len(steps_s):
            # Repeated times show a clock too coarse to tell a late row from a lost one.
            coarse = 20 * self.repeated > len(steps_s)
            steady_s = spec.sample_period_s or (None if coarse else _steady_period_s(steps_s))
            period_s = steady_s or period_s
            apart_s = period_s * (1.5 if steady_s else GAP_STEPS)
            after = np.flatnonzero(steps_s > apart_s) + 1
            self.time_s = np.insert(self.time_s, after, self.time_s[after - 1] + period_s).round(6)
            self.snr_db = np.insert(self.snr_db, after, np.nan)
            hint = "" if steady_s else " It has no steady period, unless you give sample_period_s."
            self._notes.append(f"Rows over {apart_s:.6g} s apart have a gap between them.{hint}")
        self.span_s = float(self.time_s[-1]) + period_s
        if spec.start_s >= self.span_s:
            raise InputError(f"start_s is {spec.start_s:g}, but the trace lasts {self.span_s:g} s.")
        valid = ~np.isnan(self.snr_db)
        if spec.gaps == "outage":
            if lost_s := np.diff(self.time_s, append=self.span_s)[~valid].sum():
                self._notes.append(f"Gaps, {lost_s:,.9g} s in all, are outages.")
        else:
            self.time_s, self.snr_db = self.time_s[valid], self.snr_db[valid]
            gap_s = np.diff(self.time_s, prepend=-period_s, append=self.span_s).max() - period_s
            if gap_s > 1e-5:
                self._notes.append(f"Gaps, of up to {gap_s:,.9g} s, hold the last value.")

    def at(self, time_s: Floats) -> Floats:
        """The SNR in dB at each time of the run, or NaN in an outage."""
        time_s = (time_s + self._spec.start_s).round(6)
        if self._spec.at_end == "loop":
            time_s = (time_s % self.span_s).round(6)
        return self.snr_db[np.maximum(np.searchsorted(self.time_s, time_s, "right") - 1, 0)]

    def describe(self, duration_s: float) -> str:
        """How the file was read, for the notes of a run that lasts `duration_s`."""
        spec = self._spec
        note = (
            f"{Path(spec.path).name} (SHA-256 {self._checksum}), column {self._column}: "
            f"{self._rows:,} samples over {self.span_s:,.9g} s, "
            f"{self.missing:,} missing, {self.repeated:,} with a repeated time."
        )
        notes = [note, *self._notes]
        if spec.start_s + duration_s > self.span_s + 1e-6:
            ending = "starts over" if spec.at_end == "loop" else "holds its last value"
            notes.append(f"The run outlasts it, so it {ending}.")
        return " ".join(notes)


def _read_columns(text: str, spec: TraceLink) -> list[Column]:
    """One device's values, and then its times if there is a column of them."""
    wanted = {"column": spec.column}
    wanted |= {} if spec.time_column is None else {"time_column": spec.time_column}
    text = re.sub("\r{1,2}\n|\r", "\n", text)
    if text.count("\n") > MAX_ROWS + SAMPLE_ROWS:
        raise InputError(f"more than the limit of {MAX_ROWS:,} rows.")
    found = read_json(text, wanted) if is_json(text) else read_table(text, spec, wanted)
    columns, devices = found[: len(wanted)], found[len(wanted) :]
    if spec.device_id is None:
        for device in devices:
            _refuse_several(device[~device.str.casefold().isin(MISSING)])
        return columns
    own = np.any([device.str.casefold() == spec.device_id.casefold() for device in devices], axis=0)
    if not own.any():
        known = ", ".join(name for device in devices for name in device.unique()[:12])
        advice = f"It has {known:.300}." if known else "Head the devices' column 'device_id'."
        raise InputError(f"no row has the device_id '{spec.device_id}'. {advice}")
    return [column[own] for column in columns]


def _refuse_several(device: Column) -> None:
    """Rows of several devices are not one link."""
    changes = np.count_nonzero(np.diff(device.factorize()[0]))
    # In a drive test, `Node` is the base station, which changes only now and then.
    if changes > (len(device) / 4 if device.name.casefold() == "node" else 0):
        raise InputError(
            f"column '{device.name}' names several devices, and each has its own link. "
            f"Give device_id one of: {', '.join(device.unique()[:12]):.300}."
        )


def _steady_period_s(steps_s: Floats) -> float | None:
    """The period of which nine steps in ten are whole multiples, however many rows were lost."""
    usual_s, least_s = np.quantile(steps_s, [0.5, 0.02], method="lower")
    parts = range(1, 6 if usual_s >= 2 * least_s else 2)  # no two neighbours may have arrived
    for period_s in (usual_s, *(least_s / part for part in parts)):
        for reach in (1.2, 3, 10, 30):  # short steps tell how many periods the longer ones hold
            if (counts := (steps_s / period_s).round() * (steps_s < reach * least_s)).any():
                period_s = steps_s[counts > 0].sum() / counts.sum()
        periods = steps_s / period_s
        if np.mean(abs(periods - np.maximum(periods.round(), 1)) < 0.2) >= 0.9:
            return round(float(period_s), 6)
    return None
