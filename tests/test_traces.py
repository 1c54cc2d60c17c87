import hashlib
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from channel.traces import trace
from channel.traces.trace import Trace
from shared.config.scenario_file import load_scenario
from shared.config.schema.links import TraceLink
from shared.errors import InputError
from tests.helpers import drive_channel, one_node, simulate

TIMED = {"column": "snr", "time_column": "time"}
NUMBERED = {"column": 2, "time_column": 1}
PERIODIC = {"sample_period_s": 1}


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **options):
        path = tmp_path / "trace.csv"
        path.write_bytes(text.encode(encoding))
        return Trace(TraceLink(path=str(path), **options))

    return read


def values(trace, *times):
    return trace.at(np.array(times or (0.5, 1.5, 2.5))).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "time,snr\n0,1.5\n1,-2\n2,3\n",
        "\ufeffTIME ; SNR \r\n0;1,5\r\n\r\n;\r\n1;-2\r\n2;3",
        "Drive of 3 May, lap 2\nInterval,1\n\ntime\tsnr\n0\t1.5\n1\t\u22122\n2\t+3 dB\n",
        'time,note,snr\n0,"a, b\nc","1,5"\n1,,-2\n2,x,3\n',
        "# time snr\n0   1.5\n# pause\n1  -2\n2   3\n",
        "snr|time\ndB|s\n1.5|10\n-2|11\n3|12\n",
        "time,snr,cqi\n-,dB,-\n0,1.5,1\n1,-2,1\n2,3,1\n",
        "time,snr\n[ms],-\n0,1.5\n1000,-2\n2000,3\n",
        "Ti_me,S N R\n0 ms,1.5\n1000 ms,-2\n#VALUE!,7\n1200 ms,#DIV/0!\n2000ms,3\n",
        "#,time,snr,note\n1,0,1.5,\n2,1,-2,\n3,2,3,\n",
        "#\ttime\tsnr\n1\t0\t1.5\n2\t1\t-2\n3\t2\t3\n",
        "#\ttime\tsnr\n0\t1.5\n1\t-2\n2\t3\n",
        "% time snr\n0 1.5\n% pause\n1 -2\n2 3\n",
        "Time,10:00:00\nOperator,Bob\n\ntime,snr\n0,1.5\n1,-2\n2,3",
        "Date,Version\n2021-05-03,2\n\ntime,snr\n0,1.5\n1,-2\n2,3",
        'time,note,snr\n0,"a\nb, c",1.5\n1,"big" bus,-2\n2,5" mast,3\n',
        "time,snr\r2,3\r1,-2\r0,1.5\r",
        "time,snr\n0,9\n0,1.5\n1,-2\n1,-\ntime,snr\n2,3\n",
    ],
)
def test_tables_as_people_save_them(read, text):
    assert values(read(text, **TIMED)) == [1.5, -2, 3]


@pytest.mark.parametrize(
    "head",
    [
        "#time_ms,snr",
        "# time_ms snr",
        "// time (ms), snr",
        "time_ms,snr\n# first lap, dry",
        "time_ms,snr,event",
        "time,snr\nms,dB",
        "Drive test, lap 2\n# time_ms,snr\n# SNR, as logged",
        "2021\nInterval,1\n,\ntime_ms,snr",
    ],
)
@pytest.mark.parametrize("separator", [",", "\t"])
def test_columns_by_number_keep_the_header_and_its_unit(read, head, separator):
    found = read(f"{head}\n0,5\n250,6\n500,7\n".replace(",", separator), **NUMBERED)
    assert (found.time_s.tolist(), found.snr_db.tolist()) == ([0, 0.25, 0.5], [5, 6, 7])


@pytest.mark.parametrize(
    "text",
    [
        "Drive test\n0,5\n1,6\n2,7",
        "Drive test number 3\n0 5\n1 6\n2 7",
        "# day one\n0 5\n1 6\n2 7",
        "time,snr,event\n0,5\n1,6\n2,7,stop",
        "0,5\n1,6\n2,7,stop",
        "0,5,x\n1,6,7\n2,7,7",
        "0,5,a1ff\n1,6,12ab\n2,7,0004A30B",
        "Drive test\n# time_ms snr\n0 5\n1000 6\n2000 7",
        "time (ms) snr (dB)\n0 5\n1000 6\n2000 7",
        "10:00:00,-\n10:00:00.2,5\n10:00:01,6\n10:00:02,7",
    ],
)
def test_columns_by_number_keep_every_row(read, text):
    found = read(text, **NUMBERED)
    assert (found.time_s[-1], found.snr_db.tolist()) == (2, [5, 6, 7])


@pytest.mark.parametrize(
    ("text", "column", "expected"),
    [
        ('snr\n""\n5\n""\n7\n""\n', None, [99, 5, 99, 7, 99]),
        ('""\n5\n7\n', None, [99, 5, 7]),
        ('Drive test\n""\nsnr\n5\n7\n', None, [5, 7]),
        ("NaN\n5\n7\n", None, [99, 5, 7]),
        ("Drive,\n,\ncqi,snr\n,\n1,5\n,\n\n2,7\n,\n,\n", "snr", [99, 5, 99, 7]),
        ("Drive,\n,\n1,5\n2,7\n", 2, [5, 7]),
        ("site,snr\nmast1,5\nmast1,\nmast1,7\n", "snr", [5, 99, 7]),
        ("id,snr\n12ab,5\na1ff,7\n", "snr", [5, 7]),
        ("5;\n6;\n7;\n", None, [5, 6, 7]),
        ("1\t5\n\t\n2\t7\n", 2, [5, 99, 7]),
        ("snr\r\r\n5\r\r\n6\r\r\n7\r\r\n", None, [5, 6, 7]),
        ("5\n\n6\n\n7", None, [5, 6, 7]),
        ("Drive test\n\n5\n6\n\n\n", None, [5, 6]),
        ("SNR (dB)\n0,5\n1,6\n", None, [0.5, 1.6]),
        ("Drive test\n0,5\n1,6\n", "Drive test", [0.5, 1.6]),
        ("Drive test\n0,5\n1,6\n", 2, [5, 6]),
        ("SNR,measured\ntime,snr\n0,5\n1,6\n", "snr", [5, 6]),
    ],
)
def test_each_row_takes_one_sample_period(read, text, column, expected):
    found = read(text, column=column, gaps="outage", **PERIODIC)
    assert np.nan_to_num(found.snr_db, nan=99).tolist() == expected


@pytest.mark.parametrize(
    "times",
    [
        ("1605520800", "1605520801", "1605520802"),
        ("1605520800000", "1605520801000", "1605520802000"),
        ("23:59:59", "0:00:00", "00:00:01.0"),
        ("11:59:59 AM", "12:00:00 PM", "12:00:01 pm"),
        ("2019.12.16_12.27.59", "2019.12.16_12.28.00", "2019.12.16_12.28.01"),
        ("2020-03-29T01:59:59+01:00", "2020-03-29T03:00:00+02:00", "2020-03-29T01:00:01Z"),
        ("31/01/2020 23:59:59", "01/02/2020 00:00:00", "01/02/2020 00:00:01"),
        ("1/31/2020 23:59:59", "2/1/2020 0:00:00", "2/1/2020 0:00:01"),
        ("3 May 2021 10:00:00", "3 May 2021 10:00:01", "3 May 2021 10:00:02"),
        ("20191216122759", "20191216122800", "20191216122801"),
    ],
)
def test_times_as_people_write_them(read, times):
    found = read("time;snr\n" + "".join(f"{time};1\n" for time in times), **TIMED)
    assert found.time_s.tolist() == [0, 1, 2]


def timed(read, name, times, **options):
    rows = "".join(f"{time};1\n" for time in times.split())
    return read(f"{name};snr\n{rows}", time_column=1, **options).time_s.tolist()


@pytest.mark.parametrize(
    ("unit_s", "names"),
    [
        (1, "time of day|ns-3 time (s)|ns3_time|gps_day_seconds|seconds_since_day_start"),
        (1, "Time (US/Eastern)|time(s)|second of day|min time [s]|GPS time of week|t1"),
        (1e-3, "Time (ms)|Time of arrival (ms)|Time of week (ms)|time_of_day_ms|ms_of_day"),
        (1e-3, "timems|timeMs|time [mS]|millis|t1_ms|Time (ms since start)|time_ms (UTC)|time/ms"),
        (1e-6, "time_us|Time (\u00b5s)|timestamp_us_rx|us since boot"),
        (60, "Minute(s)|time in minutes|t [min]"),
        (86_400, "day of year|number of days"),
    ],
)
def test_a_header_can_give_the_unit_of_time(read, unit_s, names):
    for name in names.split("|"):
        assert timed(read, name, "0 25") == pytest.approx([0, 25 * unit_s]), name


@pytest.mark.parametrize(
    "name",
    [
        "time (10 ms)",
        "time_100ns",
        "t [1/10 s]",
        "min_time",
        "time (m)",
        "h:m:s",
        "t (ms x10)",
        "tenths of a second",
    ],
)
def test_an_unclear_unit_needs_time_unit(read, name):
    with pytest.raises(InputError, match="time_unit"):
        timed(read, name, "0 250")
    assert timed(read, name, "0 250", time_unit="ms") == [0, 0.25]


@pytest.mark.parametrize(
    ("name", "times", "expected"),
    [
        ("time (mm:ss)", "00:00 00:01 75:00.5", [0, 1, 4500.5]),
        ("time (hh:mm)", "23:59 00:00 00:01", [0, 60, 120]),
        ("time", "11:59am 12:00pm", [0, 60]),
        ("time", "0:00:00 24:00:00 48:00:00", [0, 86_400, 172_800]),
        ("time", "0:00:00 13:00:00", [0, 46_800]),
        ("time", "00:00:01 00:00:00 23:59:58", [0, 2, 3]),
        ("time (s)", "105958 105959 110000", [0, 1, 4042]),
        ("time", "105958 105959 105960", [0, 1, 2]),
        ("time", "100 400 700", [0, 300, 600]),
    ],
)
def test_clock_times_and_elapsed_times(read, name, times, expected):
    assert timed(read, name, times) == expected


@pytest.mark.parametrize(
    ("times", "time_format", "step_s"),
    [
        ("00:00 00:01 00:02", "%M:%S", 1),
        ("00:00 00:01 00:02", "%H:%M", 60),
        ("10.15.01 10.15.02 10.15.03", "%H.%M.%S", 1),
        ("13.01.20 14.01.20 15.01.20", "%d.%m.%y", 86_400),
        ("105958 105959 110000", "%H%M%S", 1),
        ("5959 10000 10001", "%H%M%S", 1),
        ("235959.50 000000.00 000000.50", "%H%M%S", 0.5),
    ],
)
def test_times_with_two_readings_need_time_format(read, times, time_format, step_s):
    with pytest.raises(InputError, match="time_format"):
        timed(read, "time", times)
    assert timed(read, "time", times, time_format=time_format) == [0, step_s, 2 * step_s]


def test_dates_are_never_taken_for_times_of_day(read):
    assert timed(read, "day", "2020-01-02 2020-01-01", time_format="ISO8601") == [0, 86_400]


@pytest.mark.parametrize(
    "text", ["-98\n-90.5\n-95\n", "Noise\n-98\n-90,5\n-95", "-98 dBm\n-90.5 dBm\n-95 dBm"]
)
def test_one_column_of_noise_or_of_rssi(read, text):
    assert values(read(text, received_power_dbm=-90, **PERIODIC)) == [8, 0.5, 5]
    assert values(read(text, noise_floor_dbm=-100, offset_db=1, **PERIODIC)) == [3, 10.5, 6]


def test_a_gap_holds_a_real_value_or_is_an_outage_and_is_counted(read):
    text = "time,snr\n0,\n1,7\n2,NaN\n3,4\n4,4\n20,5\n"
    held = read(text, **TIMED)
    assert values(held, 0.5, 1.5, 2.5, 10) == [7, 7, 7, 4]
    assert "6 samples over 21 s, 2 missing" in held.describe(5)
    assert np.isnan(values(read(text, gaps="outage", **TIMED), 0.5, 1.5, 2.5, 10)).tolist() == [
        1,
        0,
        1,
        1,
    ]


def test_the_end_loops_or_holds_and_says_so(read):
    looped = read("1\n2\n3\n", start_s=1, **PERIODIC)
    assert values(looped) == [2, 3, 1]
    assert "starts over" in looped.describe(3)
    assert values(read("1\n2\n3\n", start_s=1, at_end="hold", **PERIODIC)) == [2, 3, 3]


def test_records_match_the_file(tmp_path):
    (tmp_path / "t.csv").write_text("4\n-\n-7.25\n")
    link = {"kind": "trace", "path": str(tmp_path / "t.csv"), "gaps": "outage", **PERIODIC}
    _, frames, _ = drive_channel(one_node(duration_s=3, node={"link": link}))
    assert frames.snr_db.fillna(99).tolist() == [4] * 10 + [99] * 10 + [-7.25] * 10
    assert frames.status[10:20].eq("outage").all()


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("time,SINR,CQI\n0,1,2\n", TIMED, "no column 'snr'.*time, SINR, CQI"),
        ("time,snr\n0,3\n1,-92\n2,-93\n", TIMED, "line 3.*-92.*noise_floor_dbm"),
        ("RSSI\n-35\n", PERIODIC, "line 2.*cannot be an SNR"),
        ("snr\n-5\n", {"noise_floor_dbm": -100, **PERIODIC}, "cannot be a power"),
        ("time,snr\n0,3\n1,high\n", TIMED, "line 3.*not a number"),
        ("time,snr\n0,3\n5,3\n2,3\n", TIMED, "line 4.*earlier"),
        ("time,snr\n0,3\n1,3,5\n", TIMED, "line 3 has 3 cells"),
        ("time,snr\n01/02/2020,3\n02/02/2020,3\n", TIMED, "day or the month first"),
        ("time_ms;snr\n0;3\n1.000;3\n2.500;3\n", NUMBERED, "line 3.*thousands"),
        ("time,snr\n0,1\n1,2\n2,3\n0,4\n1,5\n2,6\n", TIMED, "line 5.*split the log"),
        ("time,snr\n0,high\n1,2\n2,3\n", TIMED, "line 2.*not a number"),
        ("snr\nERR\n5\n6\n", PERIODIC, "line 2.*not a number"),
        ('time,note,snr\n0,"a\nb",1\n1,,2\n2,,x\n3,,4\n', TIMED, "line 5.*not a number"),
        ('{"time": 0, "up": {"snr": 1}, "down": {"snr": 2}}', TIMED, "2 columns.*up.snr, down.snr"),
        ('{"time": 0, "snr": 1}\n{"time": 1, "sn', TIMED, "line 2: not valid JSON"),
        ("time;snr\n999;3\n1,000;3\n", TIMED, "thousands"),
        ("time,snr\n43815.51,3\n43815.52,3\n", TIMED, "time_unit"),
        ("time,snr\n0,\n1,-\n", TIMED, "holds no values"),
        ("time,snr,SNR\n0,1,2\n", TIMED, "2 columns are named"),
        ("1,2\n3,4\n", PERIODIC, "'column': 2.*separator"),
        ("1;2\n3;4\n", PERIODIC, "give 'column'"),
        ('time,snr,note\n0,10,\n1,12,"tunnel\n2,-14,\n3,-15,\n', TIMED, "line 3.*quote left open"),
        ('time,note,snr\n0,"in,1\n1,"out,2\n2,,3\n', TIMED, "line 2.*quote left open"),
        ('time,snr,note\n0,1,dry\n1,2,"\n2,3,"\n', TIMED, "line 3.*quote left open"),
        ("#,time,snr\n0,-10\n1,-9\n", TIMED, "holds no values"),
        ("snr\n5\n6\n\n7\n", PERIODIC, "line 4.*is blank"),
        ("snr\n\n5\n6\n", PERIODIC, "line 2.*is blank"),
        ("5\n\n7\n", PERIODIC, "line 2.*is blank"),
        ("Drive test\n0,5\n1,6\n2,7", PERIODIC, "decimal comma. Give 'column'"),
        ("0,5\n1,6\ntime,snr\n2,7\n", TIMED, "line 1 may be data"),
        ("Interval,1\n0,5\n1,6\n", {"column": 2, **PERIODIC}, "line 1 may be data"),
        ("0,5\n1,6,5\n2,7\n", NUMBERED, "line 2 has 3 cells"),
        ("# Drive log\n0;5\n1;6\n", {"column": "snr", **PERIODIC}, "no column 'snr'"),
        ("cqi,snr\n1,5\n2,6\n3,7\nEnd\n", {"column": "snr", **PERIODIC}, "line 5.*no row"),
        ("cqi,snr\n1,5\nLap 2\n2,6\n3,7", {"column": "snr", **PERIODIC}, "line 3.*no row"),
        ("t,snr\n0,5\n1,6\nTotal,11\n,\n", {"column": "snr", **PERIODIC}, "line 4.*no row"),
        ("time,snr\n2024-05-06 10:00:00,1\n10:00:01,2\n", TIMED, "line 3.*has no date"),
        ("", PERIODIC, "empty"),
    ],
)
def test_what_cannot_be_read_is_named(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **options)


def test_an_oversized_file_is_refused(read, monkeypatch):
    monkeypatch.setattr(trace, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="limit"):
        read("1\n" * 6, **PERIODIC)


pieces = st.sampled_from(
    [
        *',;\t |"\n\n\n#-:./',
        "time",
        "snr",
        "1",
        "23",
        "-4.5",
        "1e999",
        "dB",
        "12:30",
        "2020-01-02",
        "\0",
        "\r",
    ]
)
choices = [TIMED, PERIODIC, NUMBERED, {"time_column": 1, "gaps": "outage"}]


@settings(max_examples=600)
@given(
    st.sampled_from(["", "time,snr\n"]),
    st.lists(pieces, max_size=25).map("".join),
    st.sampled_from(choices),
)
def test_any_text_gives_a_trace_or_a_clear_error(read, header, body, options):
    try:
        found = read(header + body, **options)
    except InputError as error:
        message = str(error)
    else:
        message = found.describe(1)
        assert not np.isinf(values(found)).any()
    assert "trace.csv" in message


def test_the_header_that_pandas_gives_an_unnamed_series_is_no_sample(read):
    for options in (NUMBERED, PERIODIC | {"column": 2}):
        assert values(read(",0\n0,5\n1,6\n2,7\n", **options)) == [5, 6, 7]


def test_a_header_with_an_unnamed_index_still_gives_the_unit(read):
    found = read(",time_ms,snr\n0,0,5\n1,20,6\n2,40,7\n", column=3, time_column=2)
    assert (found.time_s.tolist(), found.snr_db.tolist()) == ([0, 0.02, 0.04], [5, 6, 7])


def test_a_run_refuses_an_oversized_file_before_it_is_fingerprinted(tmp_path, monkeypatch):
    (path := tmp_path / "trace.csv").write_text("1\n" * 6)
    monkeypatch.setattr(trace, "MAX_BYTES", 10)
    monkeypatch.delattr(hashlib, "file_digest")
    with pytest.raises(InputError, match="limit"):
        simulate(one_node(node={"link": {"kind": "trace", "path": str(path), **PERIODIC}}))


LOGS = Path(__file__).parent / "logs"


def case(name, **changes):
    changes = [(f"nodes.0.link.{key}", value) for key, value in changes.items()]
    return Trace(load_scenario(LOGS / f"{name}.yaml", changes).nodes[0].link)


@pytest.mark.parametrize(
    ("name", "expected", "note"),
    [
        ("no_reading_code", {0: 5, 2: 7}, "missing: 1, such as -999 on line 3"),
        ("zero_before_attach", {1: 7, 1.5: -2, 2: 11, 2.5: 4}, "missing: 2, such as 0.0"),
        ("wrapped_byte", {0: 3, 1: 1, 3: 2, 5: 0}, "missing: 2, such as 255"),
        ("clock_steps_back", {0: 4, 1: 7, 2: 8, 3: 9}, "steps back by up to 1 s, first on line 5"),
        ("excel_1252", {0: 4.5, 1: -2}, "0 missing"),
        ("excel_utf16", {0: 4.5, 1: -2}, "0 missing"),
        ("uplinks", {0: 3.5, 10: -2.25}, "column uplink_message.rx_metadata.snr"),
    ],
)
def test_logs_as_devices_write_them(name, expected, note):
    found = case(name)
    assert dict(zip(found.time_s, found.snr_db, strict=True)) == expected
    assert note in found.describe(1)


def test_steps_that_may_be_milliseconds_need_time_unit():
    with pytest.raises(InputError, match="time_unit"):
        case("millis_named_time")
    assert values(case("millis_named_time", time_unit="ms"), 1, 1.5, 2, 2.5) == [6.5, -3, 11, 2.5]


def test_a_run_says_how_it_read_times_that_may_be_milliseconds(read):
    rows = "\n0,1\n20,2\n40,3\n"
    note = read(f"time,snr{rows}", **NUMBERED).describe(1)
    assert "read as usually 20 s apart. If that is wrong, give time_unit." in note
    assert "usually 0.02 s apart" in read(f"time_ms,snr{rows}", **NUMBERED).describe(1)
    assert "time_unit" not in read(f"time,snr{rows}", time_unit="ms", **NUMBERED).describe(1)


def test_the_frames_of_lost_rows_are_lost():
    frames, _ = simulate(LOGS / "lost_packets.yaml")
    lost = frames.time_s[frames.status == "outage"]
    assert len(lost) == 12
    assert lost.between(3, 6).all()


@pytest.mark.parametrize("jitter", [0, 0.02])
@pytest.mark.parametrize("arrived", [19, 140, 270])
def test_heavy_loss_does_not_hide_the_period(read, arrived, jitter):
    rng = np.random.default_rng(arrived)
    for _ in range(10):
        slots = np.sort(rng.choice(279, arrived, replace=False))
        slots -= slots[0]
        text = "".join(f"{2.5 * (slot + rng.uniform(0, jitter)):.4f},5\n" for slot in slots)
        found = read(text, gaps="outage", time_unit="s", **NUMBERED)
        heard = ~np.isnan(found.at(2.5 * (np.arange(slots[-1] + 1) + 0.5)))
        assert np.flatnonzero(heard).tolist() == slots.tolist()


def test_uneven_rows_are_not_taken_for_loss_unless_the_period_is_given(read):
    times = np.random.default_rng(1).uniform(0.6, 2.4, 100).cumsum()
    text = "".join(f"{time:.4f},5\n" for time in times)
    found = read(text, gaps="outage", **NUMBERED)
    assert not np.isnan(found.snr_db).any()
    assert "sample_period_s" in found.describe(1)
    assert "are outages" not in found.describe(1)
    found = read(text, gaps="outage", **NUMBERED, **PERIODIC)
    assert np.isnan(found.snr_db).sum() == (np.diff(times) > 1.5).sum()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_names_survive_each_encoding(read, encoding):
    text = "t (\u00b5s);Qualit\u00e9\r\n0;1\r\n500000;\u2013\r\n1000000;2\r\n"
    found = read(text, encoding, time_column=1, column="qualit\u00e9")
    assert (found.time_s.tolist(), found.snr_db.tolist()) == ([0, 1], [1, 2])


@pytest.mark.parametrize("indent", ["lines", None, 2])
def test_json_gives_the_best_gateway_and_the_nearest_name(read, indent):
    records = [
        {"time": 0, "rx": [{"time": 7, "snr": -9}, {"snr": 1.5}, {"snr": -20}]},
        {"time": 1, "rx": []},
        {"time": 2, "rx": [{"snr": "-3"}, {"snr": None}]},
    ]
    lines = "# export\n" + "\n".join(map(json.dumps, records))
    text = lines if indent == "lines" else json.dumps(records, indent=indent)
    assert values(read(text, **TIMED)) == [1.5, 1.5, -3]


@pytest.mark.parametrize(
    "document",
    [
        {"count": 3, "result": [{"time": t, "rx": [{"snr": -30}, {"snr": -t}]} for t in range(3)]},
        {"time": [0, 1, 2], "snr": [0, -1, -2]},
    ],
)
@pytest.mark.parametrize("options", [TIMED, {"column": "snr", **PERIODIC}])
def test_rows_listed_in_one_json_object_stay_rows(read, document, options):
    assert values(read(json.dumps(document), **options)) == [0, -1, -2]
    with pytest.raises(InputError, match=r"line 1: .*several times"):
        read(2 * f"{json.dumps(document)}\n", **TIMED)


@pytest.mark.parametrize("name", ["node", "Node ID", "devEui", "json"])
def test_devices_that_share_a_log_are_not_one_link(read, name):
    rows = [(time, device, snr - time) for time in range(3) for device, snr in (("A1", 9), (7, -9))]
    text = f"time,{name},snr\n" + "".join("{},{},{}\n".format(*row) for row in rows)
    if name == "json":
        text = json.dumps([{"time": t, "ids": {"device_id": d}, "snr": s} for t, d, s in rows])
    with pytest.raises(InputError, match="device_id one of: A1, 7"):
        read(text, **TIMED)
    assert values(read(text, device_id="a1", **TIMED)) == [9, 8, 7]
    assert values(read(text, device_id=7, **TIMED)) == [-9, -10, -11]
    with pytest.raises(InputError, match="It has A1, 7"):
        read(text, device_id="B", **TIMED)


def test_a_handover_is_no_second_device(read):
    text = "time,Node,snr\n" + "".join(f"{time},{time // 5},{time}\n" for time in range(12))
    assert read(text, **TIMED).snr_db.tolist() == list(range(12))
    with pytest.raises(InputError, match="Head the devices' column"):
        read("time,snr\n0,1\n", device_id="a", **TIMED)


def test_a_key_settles_a_doubtful_layout(read):
    assert values(read("Interval,1\n0,5\n1,6\n2,7", column=2, skip_lines=1, **PERIODIC)) == [
        5,
        6,
        7,
    ]
    assert values(read("0,5\n1,6\n2,7", separator=";", **PERIODIC)) == [0.5, 1.6, 2.7]


def test_only_a_trace_brings_in_the_libraries_that_read_it():
    code = "import sys, channel.deployment; print({'pandas', 'bs4'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
