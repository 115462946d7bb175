"""Each kind of export in further shapes. Every file must give the same readings."""

import io
from datetime import time, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest

import kalmanlab as kl
from kalmanlab.reading import body, source

ROWS = 30
TIMES = pd.date_range("2024-05-14 20:00", periods=ROWS, freq="15min", unit="us")
TEMP = np.round(20 + np.sin(np.arange(ROWS)), 2).tolist()
FLOW = np.round(5 + 3 * np.cos(np.arange(ROWS)), 2).tolist()
SECONDS = 900 * np.arange(ROWS)
EPOCH = 1_715_716_800 + SECONDS


def lines(times=TIMES, form="{t},{a},{b}"):
    return [form.format(t=t, a=a, b=b) for t, a, b in zip(times, TEMP, FLOW, strict=True)]


def read(*parts, **options):
    rows = [row for part in parts for row in ([part] if isinstance(part, str) else part)]
    return kl.read_table("".join(row + "\r\n" for row in rows).encode(), **options)


def book(rows, formats=None, cover=None):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    for cell in workbook.active["A"][1:] if formats else ():
        cell.number_format = formats
    for row in cover or ():
        (workbook["Cover"] if "Cover" in workbook else workbook.create_sheet("Cover", 0)).append(
            row
        )
    workbook.save(file := io.BytesIO())
    return file.getvalue()


def notes(table):
    return " ".join(table.attrs["notes"])


def assert_readings(table, names=("Temp", "Flow"), dt=900):
    assert [table[name].tolist() for name in names] == [TEMP, FLOW]
    assert table.attrs["dt"] == dt


HEADERS = {
    "names, units": "time,Temp,Flow\n,°C,l/min",
    "units in brackets": "time,Temp,Flow\n[-],[°C],[l/min]",
    "units, names": ",°C,l/min\ntime,Temp,Flow",
    "names, codes, units": "time,Temp,Flow\n,PT100,FT_7\nyyyy-mm-dd hh:mm:ss,°C,l/min",
    "names, units, codes": "time,Temp,Flow\nTS,°C,l/min\n,Smp,Avg",
    "names, types, units": "time,Temp,Flow\ndatetime,float,double\n,°C,l/min",
    "station line": "TOA5,Roof,CR300\nTIMESTAMP,Temp,Flow\nTS,°C,l/min\n,Avg,Tot",
    "serials": ",SN 4,SN 4\n,Temp,Flow\n,Mittel,Summe\nDate,°C,l/min",
    "channels": "Channel,1,2\ntime,Temp,Flow\nUnit,°C,l/min",
    "groups": ",Boiler,\ntime,Temp,Flow\n,°C,l/min",
    "details": "Site,Roof,North\nOperator,Kim,\n\ntime,Temp,Flow\n,°C,l/min",
    "details like data": "2024-05-14,10:00,3\n1,2,3\ntime,Temp,Flow\n,°C,l/min",
    "gaps": "time,Temp,Flow\n\n,°C,l/min\n",
    "ruled": "time,Temp,Flow\n,°C,l/min\n----,----,----",
    "commented": "# time,Temp,Flow\n# -,°C,l/min",
    "long preamble": "".join(f"Setting {k},{k}\n" for k in range(80)) + "time,Temp,Flow\n,°C,l/min",
    "marker": "[Header]\nRate,900\n[Data]\ntime,Temp,Flow\n,°C,l/min\nBEGIN",
}


@pytest.mark.parametrize("separator", [",", ";", "\t", "workbook"])
@pytest.mark.parametrize("kind", HEADERS)
def test_a_block_of_header_rows(kind, separator):
    rows = [*HEADERS[kind].split("\n"), *lines()]
    if separator == "workbook":
        table = kl.read_table(book(row.split(",") for row in rows))
    else:
        table = read(row.replace(",", separator) for row in rows)
    assert_readings(table)
    assert table.attrs["units"] == {"Temp": "°C", "Flow": "l/min"}
    assert "Temp" in rows[table.attrs["header"]]
    assert f"names from line {table.attrs['header'] + 1}" in notes(table)


def test_names_in_doubt_are_named_and_can_be_overruled():
    parts = ("Log", "", "a,b,c", "x,Temp,Flow", lines(SECONDS))
    table = read(*parts)
    assert (list(table), list(table.attrs["header_lines"])) == (["a", "b", "c"], [2, 3])
    assert "header=3 for line 4" in notes(table)
    assert_readings(read(*parts, header=3), dt=None)
    assert list(read(*parts, header=False)) == ["column 1", "column 2", "column 3"]
    assert_readings(read("0,10,20", lines(SECONDS), header=0), ("10", "20"), None)
    for header, cause in [(1, "line 2 of the file is empty"), (99, "no rows"), (-1, "header is")]:
        with pytest.raises(ValueError, match=cause):
            read(*parts, header=header)


@pytest.mark.parametrize(
    ("header", "names"),
    [
        (["x-axis,1,2", "second,Volt,Volt"], ["x-axis", "1", "2"]),
        (["Site,Roof,North", "t,V,A"], ["t", "V", "A"]),
        (["#,Temp,Flow"], ["#", "Temp", "Flow"]),
        (["#TIME,TEMP,FLOW"], ["TIME", "TEMP", "FLOW"]),
        (["Time,Temp,Flow", "Sekunden,Grad,Liter"], ["Time", "Temp", "Flow"]),
    ],
)
def test_names_that_look_like_something_else(header, names):
    table = read(header, lines(SECONDS))
    assert (list(table), table[names[1]].tolist()) == (names, TEMP)


@pytest.mark.parametrize("title", [["Boiler room, week 5"], ["Model,X1", "Serial,abc"]])
def test_a_title_is_no_header(title):
    assert_readings(read(title, lines(range(ROWS))), ("column 2", "column 3"), 1)


def test_narrow_tables_and_spaces():
    assert list(read("Site,Roof", "Temp,Flow", "°C,l/s", lines(form="{a},{b}"))) == ["Temp", "Flow"]
    assert read("Log", "Temp", "°C", lines(form="{a}")).attrs["units"] == {"Temp": "°C"}
    spaced = lines(SECONDS, "{t} {a} {b}")
    assert_readings(read("Run of 14 May", "time Temp Flow", "s degC l/min", spaced))
    assert read("t (s) a (V) b [A]", spaced).attrs["units"]["b [A]"] == "A"


SETTINGS = ["Record Length,30,Points", "Interval,900,s", ",,", "Source,CH1,"] + [",,"] * 26
REMARKS = [",,Mean,20.1", ",,,", ",,Checked,yes"] + [",,,"] * 27
BESIDE = {
    "settings with no gap": [f"{s},{row}" for s, row in zip(SETTINGS, lines(), strict=True)],
    "settings under no names": [",,,,time,Temp,Flow"]
    + [f"{s},,{row}" for s, row in zip(SETTINGS, lines(), strict=True)],
    "remarks": ["time,Temp,Flow,,,", *map(str.__add__, lines(), REMARKS)],
    "remarks from the header on": ["time,Temp,Flow,,Gain,2", *map(str.__add__, lines(), REMARKS)],
    "remarks under a title": ["time,Temp,Flow,,Notes", *map(str.__add__, lines(), REMARKS)],
    "one late remark": ["time,Temp,Flow", *lines()[:25], lines()[25] + ",,,,7", *lines()[26:]],
    "one close remark": ["time,Temp,Flow", lines()[0] + ",door open", *lines()[1:]],
}


@pytest.mark.parametrize("workbook", [False, True])
@pytest.mark.parametrize("kind", BESIDE)
def test_cells_beside_the_table(kind, workbook):
    rows = BESIDE[kind]
    table = kl.read_table(book(row.split(",") for row in rows)) if workbook else read(rows)
    assert len(table.columns) == 3
    assert_readings(table, table.columns[1:])
    assert "beside the table" in notes(table)


def test_a_sparse_column_is_part_of_the_table():
    rows = [row + ("," if k % 10 else ",7") for k, row in enumerate(lines())]
    assert read("time,Temp,Flow,Sample", rows)["Sample"].count() == 3
    assert read(rows)["column 4"].count() == 3


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (["9,5.1"], []),
        (["-14 19:45:00,20.1,5.1"], []),
        (["Connected at 9600 baud", "", ".1"], ["2024-05-15 03:3"]),
        ([], ["2024-05-15 03:30:00,2"]),
        ([], ['"2024-05-15 03']),
        ([], ["", "End of log", "30 records"]),
        ([], ["\0" * 5]),
    ],
)
@pytest.mark.parametrize("header", [[], ["time,Temp,Flow"]])
def test_banners_and_cut_lines(header, before, after):
    if header and before and before[0].startswith("-14"):
        with pytest.raises(kl.AmbiguousFile, match="'-14 19:45:00' in row 1"):
            read(header, before, lines())
        return
    table = read(header, before, lines(), after)
    assert_readings(table, ("Temp", "Flow") if header else ("column 2", "column 3"))
    assert "Skipped" in notes(table) or not before
    assert "at the end" in notes(table) or not after or "\0" in after[0]


def test_zeros_left_by_a_power_cut():
    assert kl.read_table(b"a,b\n1,2\n3,4\n" + bytes(512))["b"].tolist() == [2, 4]


def test_a_last_line_with_no_end_is_doubted():
    assert "may be cut short" in notes(kl.read_table(b"a,b\n1,2.25\n3,4."))


@pytest.mark.parametrize("cell", ["#NV", "#N/D", "########", "#WERT!", "#¡DIV/0!", "#Н/Д"])
@pytest.mark.parametrize("form", ["{a}", "{a};{b}", "{a}\t{b}", "{a} {b}"])
@pytest.mark.parametrize("row", [0, 9, ROWS - 1])
def test_a_spreadsheets_error_is_a_cell(cell, form, row):
    rows = lines(form=form)
    rows[row] = form.format(a=cell, b=cell if row else 1)
    header = form.format(a="Temp", b="Flow")
    with pytest.raises(kl.AmbiguousFile, match=rf"row {row + 1} \(line {row + 2} "):
        read(header, rows)
    assert read(header, rows, text_as_missing=True)["Temp"].isna().tolist() == [
        k == row for k in range(ROWS)
    ]


@pytest.mark.parametrize("block", [60, 2**20])
def test_every_line_that_is_left_out_is_counted(block, monkeypatch):
    monkeypatch.setattr(body, "_BLOCK_CHARACTERS", block)
    header, rows = "time,Temp,Flow", lines()
    extra = ["", ",,", "# restart", header, " "]
    table = read(header, "", rows[:9], extra, rows[9:20], extra, rows[20:], [",,"] * 200)
    assert_readings(table)
    for words in ("6 empty rows", "2 comment lines", "2 repeated header lines"):
        assert words in notes(table)


@pytest.mark.parametrize("code", [-200, -9999, -999.9, 9999, 32767, -127, 9.9e37, -555])
def test_codes_for_missing(code):
    rows = lines()
    rows[3], rows[8] = (f"{TIMES[k]},{code},{FLOW[k]}" for k in (3, 8))
    assert read("time,Temp,Flow", rows).attrs["suspected_missing"] == {"Temp": code}
    for missing in (code, [code, "--"], str(code), {"Temp": [code]}):
        table = read("time,Temp,Flow", rows, missing=missing)
        assert np.flatnonzero(table["Temp"].isna()).tolist() == [3, 8]
        assert table.attrs["suspected_missing"] == {}


def test_what_is_no_code():
    steady = pd.DataFrame({"valve": [0, 100] * 20, "n": range(60, 100), "y": np.arange(-1, 39) / 1})
    assert kl.read_table(steady.to_csv(index=False).encode()).attrs["suspected_missing"] == {}
    table = read("time,y", "0,0", "1,---", "2,5", missing=[0, "---"])
    assert (table["time"].count(), table["y"].count()) == (3, 1)
    with pytest.raises(ValueError, match="missing names 'z'"):
        read("time,y", "0,0", missing={"z": 0})


DAYS = 45426 + (72_000 + SECONDS) / 86_400
STAMPS = {
    "epoch seconds": ("time", EPOCH),
    "epoch fractions": ("ts", [f"{t}.000" for t in EPOCH]),
    "epoch milliseconds": ("created_time", EPOCH * 1000),
    "epoch microseconds": ("timestamp_us", EPOCH * 10**6),
    "epoch nanoseconds": ("Time", EPOCH * 10**9),
    "day numbers": ("time", DAYS),
    "rounded day numbers": ("Timestamp", DAYS.round(8)),
    "dots": ("time", TIMES.strftime("%d.%m.%Y %H.%M.%S")),
    "dots in their own column": ("Date,Time", TIMES.strftime("%d.%m.%y,%H.%M.%S")),
    "the clock first": ("Time,Date", TIMES.strftime("%H:%M,%Y-%m-%d")),
    "a fraction of a day": ("Date,Time", [f"{int(day)},{day % 1:.10f}" for day in DAYS]),
    "narrow space": ("time", TIMES.strftime("%m/%d/%Y %I:%M:%S\u202f%p")),
    "fixed space": ("time", TIMES.strftime("%m/%d/%Y\xa0%I:%M\xa0%p")),
    "p.m.": ("time", TIMES.strftime("%d/%m/%Y %I:%M %p").str.replace("M", ".m.").str.lower()),
    "24:00": (
        "Date,Time",
        TIMES.strftime("%F,%H:%M").str.replace("2024-05-15,00:00", "2024-05-14,24:00"),
    ),
}


@pytest.mark.parametrize("kind", STAMPS)
def test_spellings_of_dates(kind):
    name, cells = STAMPS[kind]
    table = read(f"{name},Temp,Flow", lines(cells))
    assert_readings(table)
    assert table[table.attrs["time"]].dt.tz_localize(None).tolist() == TIMES.tolist()


LONG = [timedelta(hours=20 + 13 * k) for k in range(ROWS)]


@pytest.mark.parametrize(
    "spell",
    [str, pd.Timedelta, lambda span: f"{span // timedelta(hours=1)}:00", "[h]:mm:ss", "h:mm:ss"],
    ids=["Python", "pandas", "hours", "workbook", "workbook with a clock's format"],
)
def test_durations_past_a_day(spell):
    if isinstance(spell, str):
        rows = zip([span / timedelta(days=1) for span in LONG], TEMP, FLOW, strict=True)
        table = kl.read_table(book([("time", "Temp", "Flow"), *rows], spell))
    else:
        table = read("time,Temp,Flow", lines([f'"{spell(span)}"' for span in LONG]))
    assert table["time"].tolist() == LONG


def test_clocks_alone():
    backwards = read("time,Temp,Flow", lines(TIMES.strftime("%H:%M"))[::-1])
    assert kl.reverse_table(backwards)["time"].tolist() == list(TIMES - TIMES[0].normalize())
    assert_readings(read("Time,Temp,Flow", lines(TIMES.strftime("%H.%M.%S"))))
    assert_readings(
        kl.read_table(
            book(
                [("t", "Temp", "Flow")]
                + [
                    (time(t.hour, t.minute), a, b)
                    for t, a, b in zip(TIMES, TEMP, FLOW, strict=True)
                ]
            )
        )
    )
    laps = [f"{(3590 + k) // 60 % 60:02}:{(3590 + k) % 60:02}.5" for k in range(ROWS)]
    assert not len(kl.time_axis(table := read("time,Temp,Flow", lines(laps))).disorder)
    assert table.attrs["dt"] == 1
    days = pd.date_range("2024-05-01", periods=20)
    assert read("time,y", [f"{day:%d.%m.%y},1" for day in days])["time"].tolist() == list(days)


@pytest.mark.parametrize("name", ["sampling_time", "Test Time (s)", "RelativeTime", "uptime"])
def test_names_that_hold_time(name):
    assert_readings(read(f"{name},Temp,Flow", lines(SECONDS)))


@pytest.mark.parametrize(
    ("name", "cells", "dt"),
    [
        ("time", 45_000 + np.arange(ROWS) / 10, 0.1),
        ("time (s)", 45_000 + np.arange(ROWS) / 24, 1 / 24),
        ("micros", 1_700_000_000 + 1000 * np.arange(ROWS), 1000),
        ("heating_time", np.arange(ROWS) // 2, None),
    ],
)
def test_numbers_that_are_no_dates(name, cells, dt):
    table = read(f"{name},Temp,Flow", lines(cells))
    assert (table[name].tolist(), table.attrs["dt"]) == (list(cells), pytest.approx(dt))


@pytest.mark.parametrize("extra", [37, 300, 450, 700, 880])
@pytest.mark.parametrize("row", [0, 11, ROWS - 1])
def test_a_row_off_the_grid_leaves_the_step(row, extra):
    times = np.sort(np.append(SECONDS, SECONDS[row] + extra))
    assert kl.time_axis(pd.DataFrame({"time": times})).dt == 900


def test_rounded_stamps_give_the_true_step():
    for step in (2.2, 2.4, 10.1):
        table = pd.DataFrame({"time": np.round(step * np.arange(1001))})
        assert kl.time_axis(table).dt == pytest.approx(step)


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata", "Europe/Berlin", "America/St_Johns"])
@pytest.mark.parametrize("block", [200, 2**20])
def test_offsets_are_written_as_they_came(zone, block, monkeypatch):
    monkeypatch.setattr(body, "_BLOCK_CHARACTERS", block)
    stamps = list(map(str, pd.date_range("2024-10-20", periods=ROWS, freq="25h", tz=zone)))
    written = kl.table_to_csv(read("time,Temp,Flow", lines(stamps))).decode()
    assert [line.split(",")[0] for line in written.splitlines()[1:]] == stamps


def test_offsets_of_no_zone_keep_their_instants():
    stamps = ["2024-01-01 10:00+01:00", "2024-01-01 15:00+05:00", "2024-01-01 11:00Z"]
    table = read("time,y", [f"{stamp},1" for stamp in stamps])
    assert table["time"].tolist() == [pd.Timestamp(stamp) for stamp in stamps]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("unit", ["°C", "µg/m³", "€", "‰", "é"])
@pytest.mark.parametrize("rows", [2, 400])
def test_a_symbol_in_every_row(encoding, unit, rows):
    text = "Größe;Unit\n" + f"20.5;{unit}\n" * rows
    assert kl.read_table(text.encode(encoding)).to_dict("list") == {
        "Größe": [20.5] * rows,
        "Unit": [unit] * rows,
    }


def test_a_character_that_is_cut_in_two(monkeypatch):
    data = ("y;Unit\n" + "20.5;°C\n" * 50).encode()
    assert kl.read_table(data[:-3])["Unit"][0] == "°C"
    monkeypatch.setattr(source, "EXAMINED_BYTES", data.index(b"\xb0", 100))
    assert set(kl.read_table(data)["Unit"]) == {"°C"}


def test_other_encodings():
    for encoding, name in [("cp1251", "Температура"), ("shift_jis", "温度")]:
        assert list(kl.read_table(f"{name}\n1\n".encode(encoding), encoding=encoding)) == [name]
    for encoding in ("klingon", "zlib"):
        with pytest.raises(ValueError, match="encoding is"):
            read("y", "1", encoding=encoding)


def test_no_digit_is_lost():
    values = np.random.default_rng(0).normal(size=200) * np.logspace(-25, 5, 200)
    cells = [np.format_float_positional(value) for value in values]
    assert read("y", cells)["y"].tolist() == values.tolist()


@pytest.mark.parametrize(
    "words", ["on off", "Yes No", "OPEN CLOSED", "open close", "Occupied Vacant"]
)
def test_states_become_numbers_with_their_coding(words):
    one, zero = words.split()
    table = read("y,state", f"1,{zero}", f"2,{one}", "3,", f"4, {zero}")
    np.testing.assert_array_equal(table["state"], [0, 1, np.nan, 0])
    assert f"{one.lower()} as 1, {zero.lower()} as 0" in notes(table)
    assert read("y,state", f"1,{one}")["state"][0] == 1


def test_a_third_state_keeps_its_column_text_unless_it_is_called_a_fault():
    lines = "y,mode", "1,off", "2,on", "3,auto"
    table = read(*lines)
    assert table["mode"].tolist() == ["off", "on", "auto"]
    assert not table.attrs["codings"]
    assert "'auto' in row 3" in notes(table)
    assert "pass missing='auto'" in notes(table)
    for options in ({"missing": "auto"}, {"text_as_missing": True}):
        np.testing.assert_array_equal(read(*lines, **options)["mode"], [0, 1, np.nan])
    with pytest.raises(kl.AmbiguousFile, match="'auto' in row 3"):
        read(*lines, kinds={"mode": "numbers"})


@pytest.mark.parametrize("spelling", ["%Y%m%d%H%M", "%Y%m%d%H%M%S"])
def test_times_in_digits_alone_are_dates(spelling):
    times = pd.date_range("2024-12-31 22:00", periods=30, freq="10min")
    rows = [f"{time:{spelling}},{k}" for k, time in enumerate(times)]
    table = read("timestamp,y", rows)
    assert (table["timestamp"].tolist(), table.attrs["dt"]) == (times.tolist(), 600)
    assert read("serial,y", rows)["serial"].dtype == float
    known = read("t,y", rows, "202413010000,1", kinds={"t": "dates"})["t"]
    assert (known[:-1].tolist(), known.count()) == (times.tolist(), 30)


def test_a_count_that_only_begins_like_a_date_stays_a_number():
    assert read("time,y", [f"{202401010000 + 10 * k},1" for k in range(30)])["time"].dtype == float


def test_a_cover_sheet_with_numbers_is_passed_over():
    rows = [("time", "Temp", "Flow"), *zip(TIMES, TEMP, FLOW, strict=True)]
    data = book(rows, cover=[("Version", 2), ("Date", TIMES[0])])
    assert_readings(table := kl.read_table(data))
    assert table.attrs["sheet"] == "Sheet"
    assert table.attrs["sheets"] == kl.sheet_names(data) == ("Cover", "Sheet")
    assert kl.sheet_names(b"y\n1\n") == ()


@pytest.mark.parametrize("mark", ['5" pipe', '12 "'])
@pytest.mark.parametrize("row", [9, 29])
@pytest.mark.parametrize(("end", "count"), [("", 30), ('30,7.5,"door op', 30), ('30,7,"a\nb"', 31)])
def test_an_inch_mark_opens_no_cell(mark, row, end, count):
    rows = [f"{k},{k / 4},{mark if k == row else 'ok'}" for k in range(30)]
    table = kl.read_table("\n".join(["time,y,note", *rows, end]).encode())
    assert table["time"].tolist() == list(range(count))


@pytest.mark.parametrize("day", [16, 17], ids=["ends", "starts"])
def test_a_first_row_at_24_00_ends_its_day_or_starts_it(day):
    rows = [f"{day}.03.2025,24:00,1", "17.03.2025,06:00,2", "17.03.2025,18:00,3"]
    table = kl.read_table("\n".join(["date,time,y", *rows, "18.03.2025,06:00,4\n"]).encode())
    assert str(table["date"][0]) == "2025-03-17 00:00:00"


@pytest.mark.parametrize("remark", ["a\nb", "a\nb\nc", "a\n\nb", 'a,\n"b"\nc'])
@pytest.mark.parametrize("footer", ["", "End of log\n", '3,4.5,"cut sh'])
def test_the_last_row_may_have_a_cell_of_several_lines(remark, footer):
    log = pd.DataFrame({"time": range(30), "y": np.arange(30) / 4, "note": ["ok"] * 29 + [remark]})
    table = kl.read_table((log.to_csv(index=False) + footer).encode())
    assert table["y"].tolist() == log["y"].tolist()
    assert table["note"].iloc[-1].split() == remark.split()
