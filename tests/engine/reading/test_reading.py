import io
import itertools
import pickle
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

import kalmanlab as kl
from kalmanlab.reading import body, source
from support import recording

ROWS = 24
TIMES = pd.date_range("2024-01-30 21:00", periods=ROWS, freq="90min", unit="us")
CLEAN = pd.DataFrame(
    {
        "time": TIMES,
        "Température °C": np.round(20 + np.sin(np.arange(ROWS)), 2),
        "flow": np.round(np.cos(np.arange(ROWS)) * 3, 4),
        "on": np.arange(ROWS) % 2.0,
    }
)
CSV = CLEAN.to_csv(index=False)
SEMICOLONS = CLEAN.to_csv(index=False, sep=";", decimal=",")
SPACES = CLEAN.to_csv(index=False, sep=" ")
TSV = CLEAN.to_csv(index=False, sep="\t")


def read(text, **options):
    return kl.read_table(text.encode() if isinstance(text, str) else text, **options)


def assert_same(table, expected=CLEAN):
    pd.testing.assert_frame_equal(table, expected, rtol=1e-14, atol=0, check_column_type=False)


def each_line(text, change):
    return "".join(change(line) + "\n" for line in text.splitlines())


def with_line(text, number, line):
    lines = text.splitlines()
    lines.insert(number - 1, line)
    return "\n".join(lines)


def workbook(*sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for k, rows in enumerate(sheets):
        page = book.create_sheet(f"page {k + 1}")
        for row in rows:
            page.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


SHEET = [list(CLEAN), *map(list, CLEAN.itertuples(index=False))]

FORMS = {
    "clean": CSV,
    "tabs": TSV,
    "bars": CLEAN.to_csv(index=False, sep="|"),
    "spaces": SPACES,
    "aligned": each_line(TSV, lambda line: "".join(f"{c:>22}" for c in line.split("\t"))),
    "semicolons": CLEAN.to_csv(index=False, sep=";"),
    "decimal commas": SEMICOLONS,
    "decimal commas between tabs": CLEAN.to_csv(index=False, sep="\t", decimal=","),
    "decimal commas in quotes": CLEAN.to_csv(index=False, decimal=","),
    "byte-order mark": CSV.encode("utf-8-sig"),
    "UTF-16": TSV.encode("utf-16"),
    "UTF-16, big-endian": b"\xfe\xff" + CSV.encode("utf-16-be"),
    "UTF-16, unmarked": CSV.encode("utf-16-le"),
    "Windows-1252": SEMICOLONS.encode("cp1252"),
    "CRLF": CSV.replace("\n", "\r\n"),
    "CR": CSV.replace("\n", "\r"),
    "no last line end": CSV.rstrip(),
    "title": "Boiler room, week 5\n\n" + CSV,
    "padded title": "Boiler room;;;\n;;;\n" + SEMICOLONS,
    "details": "Logger,TX 12\nInterval,5400\nExported,2024-02-02\n" + CSV,
    "comments": "# logger 7, firmware 1.2\n% by hand\n" + with_line(CSV, 9, "# restarted"),
    "commented header": "# " + CSV,
    "separator line": "sep=;\n" + SEMICOLONS,
    "code fence": f"```csv\n{CSV}```\n",
    "units": with_line(CSV, 2, ",°C,m3/h,-"),
    "caption below the header": with_line(CSV, 2, "Week 5,,,"),
    "units in a workbook": workbook([SHEET[0], [None, "°C", "-", None], *SHEET[1:]]),
    "empty rows": with_line(with_line(CSV, 5, ""), 9, "  ") + "\n,,,\n,,,\n",
    "spaces around cells": each_line(CSV, lambda line: f" {line.replace(',', ' , ')} "),
    "trailing separators": each_line(SEMICOLONS, lambda line: line + ";;"),
    "trailing separators below the header": CSV.replace("\n", ",\n").replace(",\n", "\n", 1),
    "leading separators": each_line(CSV, lambda line: "," + line),
    "all quoted": CLEAN.to_csv(index=False, quoting=1),
    "name on two lines": CSV.replace("Température °C", '"Température\n°C"'),
    "R's row names": CLEAN.to_csv(index_label=False),
    "R's row names between spaces": CLEAN.to_csv(index_label=False, sep=" ", quoting=2),
    "unnamed index": CLEAN.to_csv(),
    "unnamed indices": CLEAN.reset_index(names="Unnamed: 0").to_csv(),
    "true and false": CLEAN.astype({"on": bool}).to_csv(index=False),
    "typeset minus": CSV.replace(",-", ",−"),
    "workbook": workbook(SHEET),
    "workbook with a title and a margin": workbook([["Log"], [], *([None, *r] for r in SHEET)]),
    "workbook with a cover": workbook([["About this file"]], SHEET),
    "workbook of text": workbook([line.split(";") for line in SEMICOLONS.splitlines()]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_table(form):
    table = read(FORMS[form])
    assert_same(table)
    assert (table.attrs["time"], table.attrs["dt"]) == ("time", 5400)


@pytest.mark.parametrize("form", ["clean", "decimal commas", "spaces", "comments", "all quoted"])
def test_blocks_join_up(form, monkeypatch):
    monkeypatch.setattr(body, "_BLOCK_CHARACTERS", 100)
    assert_same(read(FORMS[form]))


def test_forms_in_combination():
    rng = np.random.default_rng(0)
    choices = itertools.product(",;\t |", ".,", (1, 2, 5), (2, 40), (True, False), (True, False))
    for separator, decimal, width, rows, header, titled in choices:
        if decimal == "," and (separator in ", " or width == 1):
            continue
        values = np.round(rng.normal(size=(rows, width)) * 50, 2)
        if rows > 2 and width > 1:
            values[1:][rng.random((rows - 1, width)) < 0.1] = np.nan
        names = [f"y{k}" if header else f"column {k + 1}" for k in range(width)]
        expected = pd.DataFrame(values, columns=names)
        text = expected.to_csv(
            index=False, sep=separator, decimal=decimal, header=header, na_rep="NA"
        )
        title = "# Run 3 of the rig, 12 V; cold start\n" * titled
        assert_same(read(title + text), expected)


def test_path_bytes_and_file_object_agree(tmp_path):
    path = tmp_path / "=1+1 log.CSV"
    path.write_text(CSV, encoding="utf-8")
    for file in (path, str(path), io.BytesIO(CSV.encode()), bytearray(CSV.encode())):
        assert_same(kl.read_table(file))
    with pytest.raises(ValueError, match="binary mode"):
        kl.read_table(io.StringIO(CSV))


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%dT%H:%M",
        "%Y/%m/%d %H:%M:%S",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%m/%d/%y %H:%M",
        "%d.%m.%Y %H:%M:%S,000",
        "%d-%m-%Y %H:%M",
        "%d %b %Y %H:%M",
        "%d-%b-%y %H:%M:%S",
        "%a, %B %d, %Y %I:%M %p",
    ],
)
def test_dates_in_the_usual_spellings(spelling):
    assert_same(read(CLEAN.to_csv(index=False, date_format=spelling)))


def test_dates_as_day_numbers_or_in_two_columns():
    days = (TIMES - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)
    assert_same(
        read(CLEAN.assign(time=days).to_csv(index=False).replace("time", "date")),
        CLEAN.rename(columns={"time": "date"}),
    )
    assert_same(
        read(
            CSV.replace("time", "time,clock")
            .replace(" 0", ",0")
            .replace(" 1", ",1")
            .replace(" 2", ",2")
        )
    )
    assert_same(read(SPACES.replace('"2024', "2024").replace(':00"', ":00")))


def test_offsets_carry_time_across_a_clock_change():
    times = pd.date_range("2024-03-31", periods=6, freq="h", tz="Europe/Berlin", unit="us")
    table = read(pd.DataFrame({"time": times, "y": 1.5}).to_csv(index=False))
    assert (table["time"] == times).all()
    assert not len(kl.time_axis(table).gaps)


def test_times_of_day_run_past_midnight():
    table = read("time,y\n23:58:30,1\n23:59:30,2\n00:00:30,3\n")
    assert table.attrs["dt"] == 60
    assert not len(kl.time_axis(table).disorder)


@pytest.mark.parametrize(
    ("text", "cause", "option", "column", "answers"),
    [
        (
            "date,y\n01/02/2024,1\n01/03/2024,2\n",
            "day or the month",
            "dayfirst",
            "date",
            {True: pd.Timestamp("2024-02-01"), False: pd.Timestamp("2024-01-02")},
        ),
        ("a\tb\n1,234\t5\n2,345\t6\n", "'1,234'", "decimal", "a", {".": 1234, ",": 1.234}),
        ("a;b\n1.234;5\n987;6\n", "'1.234'", "decimal", "a", {".": 1.234, ",": 1234}),
        ("a\n20,5\n20,7\n", "decimal comma", "separator", "a", {";": 20.5}),
        ("a b\n1,5 2,5\n1,6 2,7\n", "decimal comma", "separator", "b", {" ": 2.5}),
    ],
)
def test_ambiguity_names_its_cause_and_the_option(text, cause, option, column, answers):
    with pytest.raises(kl.AmbiguousFile, match=f"{cause}.*{option}=") as caught:
        read(text)
    assert pickle.loads(pickle.dumps(caught.value)).option == option
    for value, first in answers.items():
        assert value in caught.value.choices.values()
        assert read(text, **{option: value})[column][0] == first


@pytest.mark.parametrize(
    "text",
    [
        'a,b\n"1,234",0.5\n"12,345.5",1\n',
        'a,b\n1.234,"0,5"\n"12.345,5",1\n',
        "a;b\n1.234;0,5\n12.345,5;1\n",
        "a;b\n1 234;0,5\n12 345,5;1\n",
    ],
)
def test_other_cells_settle_thousands(text):
    assert read(text)["a"].tolist() == [1234, 12345.5]


@pytest.mark.parametrize("cell", ["", "NA", " NA ", "n/a", "NaN", "#N/A", "null"])
@pytest.mark.parametrize("row", [0, 2])
def test_missing_cells_are_missing_not_zero(cell, row):
    cells = ["1.5", "2.5", "3.5", "4.5"]
    cells[row] = cell
    table = read("a,b\n" + "".join(f"{each},7\n" for each in cells))
    assert table["a"].isna().tolist() == [k == row for k in range(4)]
    assert "Missing: 1 cell of 'a'." in table.attrs["notes"]


def test_a_row_of_missing_cells_keeps_its_step():
    assert len(read("a,b\n1,2\nNA,NA\n,\n3,4\n")) == 3


@pytest.mark.parametrize("cell", ["ERR", "#DIV/0!", "inf", "about 3", "1e999"])
@pytest.mark.parametrize("row", [1, 7, ROWS])
def test_text_among_numbers_is_reported_with_row_and_column(cell, row, monkeypatch):
    monkeypatch.setattr(body, "_BLOCK_CHARACTERS", 300)
    spoiled = CLEAN.astype({"flow": object})
    spoiled.loc[row - 1, "flow"] = cell
    text = "Title\n\n" + spoiled.to_csv(index=False)
    with pytest.raises(ValueError, match=rf"'flow'.*row {row} \(line {row + 3} "):
        read(text)
    table = read(text, text_as_missing=True)
    assert_same(table, CLEAN.assign(flow=CLEAN["flow"].mask(CLEAN.index == row - 1)))
    assert any(f"row {row} " in note for note in table.attrs["notes"])


def test_text_among_dates_is_reported():
    with pytest.raises(ValueError, match=r"'time' holds dates.*'31/02/2024' in row 2 "):
        read("time,y\n30/01/2024,1\n31/02/2024,2\n01/02/2024,3\n")


def test_text_columns_and_odd_names_stay_as_they_are():
    table = read('<img src=x onerror=alert(1)>,=1+1,y,y,\n1,"on, high",2,3,4\n2,"a\nb",3,4,6\n')
    assert list(table) == ["<img src=x onerror=alert(1)>", "=1+1", "y", "y (2)", "column 5"]
    assert table["=1+1"].tolist() == ["on, high", "a\nb"]


def test_numbers_as_names():
    assert list(read("time,400,500\n0,1.5,2\n1,2.5,3\n")) == ["time", "400", "500"]
    assert list(read(pd.DataFrame(np.eye(3) / 2).to_csv())) == ["0", "1", "2"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (with_line(CSV, 4, "2024-01-30 23:00:00,1,2,3,4"), "more cells in row 3 "),
        ("a,b\n" + "1,2\n" * 2000 + "1,2,3,4,5\n", "more cells in row 2001 "),
        ("a b c\n1 2 3\n4 5\n6 7 8\n9 1 2\n", "fewer cells in row 2 "),
        ("a,b\n1,5,2,5\n1,6,2,7\n", "2 names, but the rows have 4 cells"),
        ("a,b\n" + "1,2\n" * 2000 + '"1,2\n3,4\n', "quote that opens in row 2001 "),
    ],
    ids=["long", "long and late", "short", "header", "quote"],
)
def test_rows_that_do_not_fit_are_refused(text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def zipped(name, content):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return file.getvalue()


NOISE = np.random.default_rng(0).bytes(5000)
REFUSED = {
    "empty": (b"", "empty"),
    "blank": (b"\r\n \n", "no rows of numbers"),
    "header alone": (b"a,b\n", "no rows of numbers"),
    "prose": (b"Dear all,\nthe log is attached.\n", "no rows of numbers"),
    "image": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + NOISE, "not text.*image"),
    "array": (np.arange(500.0).tobytes(), "not text|no rows of numbers"),
    "archive": (zipped("log.zip", zipped("log.csv", CSV)), "archive inside an archive"),
    "cut workbook": (FORMS["workbook"][:2000], "not a readable .xlsx"),
    "blank workbook": (workbook([]), "no numbers"),
    "wide": (b"1," * 200 + b"1\n", "201 columns; the limit is 200"),
    "wide workbook": (workbook([[1] * 300]), "300 columns; the limit is 200"),
    "one long line": (b"1," * 100_000, "at most 200 columns"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_what_is_no_table_is_refused(kind):
    content, message = REFUSED[kind]
    with pytest.raises(ValueError, match=message):
        read(content)


def test_the_widest_table_is_read():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 200)) + 9).add_prefix("y")
    assert_same(read(table.to_csv()), table)
    with pytest.raises(ValueError, match="limit is 200"):
        read(pd.concat([table] * 3, axis=1).to_csv())


def test_rows_that_leave_out_their_last_cells():
    table = read("a,b,c\n1,2,3\n4,5\n6,7,8\n9\n1,2,3\n4,5,6\n", separator=",")
    assert table.count().tolist() == [6, 5, 4]


def test_size_limit(tmp_path, monkeypatch):
    with (path := tmp_path / "big.csv").open("wb") as file:
        file.truncate(100 * 2**20 + 1)
    with pytest.raises(ValueError, match="limit of 100 MB"):
        kl.read_table(path)
    monkeypatch.setattr(source, "MAX_BYTES", 2**20)
    with pytest.raises(ValueError, match="limit of 1 MB"):
        kl.read_table(io.BytesIO(b"1\n" * 2**20))
    with pytest.raises(ValueError, match="Once unzipped"):
        read(zipped("xl/sharedStrings.xml", b" " * 2**21))


def test_choosing_a_sheet():
    book = workbook(SHEET, [["a"], [1], [2]])
    assert read(book, sheet="page 2")["a"].tolist() == [1, 2]
    with pytest.raises(ValueError, match="'page 1', 'page 2'"):
        read(book, sheet="page 3")


@pytest.mark.parametrize("form", ["clean", "workbook"])
def test_progress_rises_to_one_and_can_cancel(form):
    read(FORMS[form], progress=(seen := []).append)
    assert seen == sorted(seen)
    assert seen[-1] == 1

    def cancel(done):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        read(FORMS[form], progress=cancel)


@pytest.mark.parametrize(
    ("name", "dt"),
    [
        ("dryer", None),
        ("CD_player_arm", None),
        ("robot_arm", None),
        ("ballbeam", None),
        ("glassfurnace", 1),
        ("heating_system", 2),
    ],
)
def test_daisy_recordings(name, dt):
    table = kl.read_table(path := recording(f"daisy/{name}.dat"))
    np.testing.assert_allclose(table, np.loadtxt(path), rtol=1e-15)
    assert (table.columns[0], table.attrs["dt"]) == ("column 1", dt)


@pytest.mark.parametrize("name", ["datatraining", "datatest"])
def test_occupancy_recordings(name):
    table = kl.read_table(path := recording(f"occupancy/{name}.txt"))
    assert list(table)[:3] == ["date", "Temperature", "Humidity"]
    numbers = np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(2, 8))
    np.testing.assert_allclose(table.iloc[:, 1:], numbers, rtol=1e-13)
    assert table.attrs["dt"] == 60


def test_tclab_recordings():
    table = kl.read_table(path := recording("tclab/apmonitor_mimo_steps.txt"))
    np.testing.assert_allclose(table, np.loadtxt(path, delimiter=",", skiprows=1), rtol=1e-15)
    assert list(table)[:2] == ["Time (sec)", "Heater 1 (%)"]
    assert any("jitter" in note for note in table.attrs["notes"])

    table = kl.read_table(recording("tclab/kantor_step_test.csv"))
    assert (list(table), len(table)) == (["Time", "T1", "T2", "Q1"], 801)
    assert "Time has 1 repeat, in row 2." in table.attrs["notes"]


@pytest.mark.parametrize(
    "text", [CSV, SEMICOLONS, SPACES, TSV], ids=["csv", "ssv", "spaces", "tsv"]
)
def test_a_line_that_was_cut_and_written_on_is_refused_or_emptied(text):
    lines = text.splitlines(keepends=True)
    lines[9] = lines[9][:-7]
    with pytest.raises(kl.AmbiguousFile, match=r"more cells in row 9 .*text_as_missing=True"):
        read("".join(lines))
    table = read("".join(lines), text_as_missing=True)
    assert_same(table.drop(8).set_axis(CLEAN.index.drop([8, 9])), CLEAN.drop([8, 9]))
    assert table.iloc[8].isna().all()
    assert any("1 row with the wrong number of cells" in note for note in table.attrs["notes"])


@pytest.mark.parametrize("text_as_missing", [False, True])
@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.iloc[:, [0, 2, 1, 3]],
        lambda t: t.drop(columns="flow"),
        lambda t: t.rename(columns={"flow": "pressure"}),
        lambda t: t.assign(new=1).iloc[:, [0, 4, 1, 2, 3]],
    ],
    ids=["swapped", "dropped", "renamed", "inserted"],
)
def test_another_header_inside_the_data_is_refused(change, text_as_missing):
    with pytest.raises(ValueError, match=r"another header in row 25 \(line 26 "):
        read(CSV + change(CLEAN[:4]).to_csv(index=False), text_as_missing=text_as_missing)


def test_known_kinds_settle_what_a_short_or_spoiled_file_cannot():
    text = "time,co2,door\n12,ERR,ERR\n1741000000,ERR,open\n1741000060,412,ERR\n"
    kinds = {"time": "dates", "co2": "numbers", "door": "numbers", "absent": "numbers"}
    table = read(text, kinds=kinds, text_as_missing=True)
    times = pd.to_datetime([np.nan, 1741000000, 1741000060], unit="s", utc=True).as_unit("us")
    expected = {"time": times, "co2": [np.nan, np.nan, 412], "door": [np.nan, 1, np.nan]}
    assert_same(table, pd.DataFrame(expected))
    assert read("t,y\n45000.5,1\n", kinds={"t": "dates"})["t"][0] == pd.Timestamp(
        "2023-03-15 12:00"
    )
    assert read("t,y\n1e9,1\n2e9,2\n", kinds={"t": "numbers"})["t"].tolist() == [1e9, 2e9]
    with pytest.raises(kl.AmbiguousFile, match="'co2' holds numbers, but has 'ERR' in row 1"):
        read(text, kinds=kinds)
    for wrong in (["co2"], {"co2": "floats"}):
        with pytest.raises(ValueError, match=r"kinds.*expected"):
            read(text, kinds=wrong)


@pytest.mark.parametrize("rows", [1, 5])
def test_first_rows_in_which_every_sensor_fails_are_no_header(rows):
    failed, spoilt = CLEAN.copy(), CLEAN.astype(object)
    failed.iloc[:rows, 1:], spoilt.iloc[:rows, 1:] = np.nan, "ERR"
    assert_same(read(spoilt.to_csv(index=False), text_as_missing=True), failed)


def test_a_repeated_word_beside_a_number_may_still_be_units_or_names():
    header, *rows = CSV.splitlines(keepends=True)
    table = read("".join([header, ",°C,°C,1\n", *rows]))
    assert_same(table)
    assert table.attrs["units"]["flow"] == "°C"
    assert list(read("".join(["2024-01-05,T,T,T\n", *rows])))[1:] == ["T", "T (2)", "T (3)"]


def test_cells_that_spell_names_are_no_header():
    table = CLEAN.assign(highest="none", alarm="none")
    table.loc[15, ["highest", "alarm"]] = ["flow", "on"]
    assert_same(read(table.to_csv(index=False))[CLEAN.columns])
    assert read("t,heating,cooling\n" + "1,heating,cooling\n2,idle,idle\n" * 9).shape == (18, 3)
    assert_same(read(CSV + "Summary" + CSV[4 : CSV.index("\n") + 1], text_as_missing=True)[:ROWS])


def test_a_number_that_zeros_cut_short_is_not_believed():
    text = "t,y\n0,21.5\n1,2" + "\0" * 99 + "3,22.5\n"
    with pytest.raises(kl.AmbiguousFile, match=r"'2\?' in row 2"):
        read(text)
    np.testing.assert_array_equal(read(text, text_as_missing=True)["y"], [21.5, np.nan, 22.5])


@pytest.mark.parametrize("line", [0, 1, 9, ROWS + 1])
def test_zeros_that_a_power_cut_left_are_passed_over(line):
    lines = CSV.splitlines(keepends=True)
    assert_same(read("".join([*lines[:line], "\0" * 301, *lines[line:]])))


@pytest.mark.parametrize(
    ("spelling", "options", "noted"),
    [("%d/%m/%Y", {}, True), ("%d/%m/%Y", {"dayfirst": True}, False), ("%d.%m.%Y", {}, False)],
)
def test_an_order_of_dates_that_another_file_may_not_show_is_noted(spelling, options, noted):
    table = read(CLEAN.to_csv(index=False, date_format=f"{spelling} %H:%M"), **options)
    assert any("needs dayfirst=" in note for note in table.attrs["notes"]) == noted


def test_a_unix_time_is_the_clock_beside_other_dates():
    table = CLEAN.assign(time=TIMES.as_unit("s").asi8, last_motion=TIMES.normalize())
    assert read(table.to_csv(index=False)).attrs["time"] == "time"


def test_a_counter_does_not_displace_dates_that_run_like_a_clock():
    table = CLEAN.rename(columns={"time": "created"})
    table = read(table.assign(uptime=1.1e9 + 3e5 * np.arange(len(table))).to_csv(index=False))
    assert (table.attrs["time"], table["uptime"].iloc[0]) == ("created", 1.1e9)


def test_a_unix_time_is_the_clock_beside_the_times_of_arrival():
    table = CLEAN.assign(time=TIMES.as_unit("s").asi8, received=TIMES + pd.Timedelta("2s"))
    assert read(table.to_csv(index=False)).attrs["time"] == "time"


@pytest.mark.parametrize(
    ("name", "other"),
    [
        ("changed", lambda t: t.dt.floor("h")),
        ("opened", lambda t: t.where(t.index % 70 == 0)),
        ("ts_gps", lambda t: t.astype("int64").where(t.index % 2 == 0)),
        ("time_expires", lambda t: t.astype("int64") + 30 * 86_400),
    ],
)
def test_no_lesser_column_of_times_displaces_a_running_clock(name, other):
    times = pd.Series(pd.date_range("2024-01-20", periods=300, freq="min", unit="s"))
    table = pd.DataFrame({name: other(times), "logged": times, "y": np.arange(300.0)})
    assert read(table.to_csv(index=False)).attrs["time"] == "logged"
