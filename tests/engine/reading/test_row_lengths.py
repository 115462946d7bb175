"""A logger that changes its columns without a new header would be read under the wrong names."""

import pytest

import kalmanlab as kl
from kalmanlab.doubts import collected_doubts

FULL, SHORT, LONG = "{},1.5,20\n", "{},20\n", "{},1.5,7,20\n"


@pytest.mark.parametrize(
    ("rows", "cells"),
    [
        ([FULL] * 40 + [SHORT] * 3, 2),
        ([FULL] * 5 + [SHORT] * 2000, 2),
        ([FULL] * 40 + [LONG] * 5, 4),
        ([FULL] * 40 + [SHORT], None),
        (["{},1.5,warm-up\n"] * 5 + [SHORT] * 40, None),
        ([FULL, SHORT, SHORT, SHORT] * 20, None),
        ([FULL] * 40 + ["{},1.5,\n"] * 5, None),
        ([FULL] * 40 + ["{},1.5,20,\n"] * 5, None),
        ([FULL] * 40 + ["{},1.5,20,checked\n"] * 5, None),
        ([FULL] * 40 + ["Total,{}\n"] * 3, None),
    ],
)
def test_only_a_lasting_change_in_the_number_of_cells_is_named(rows, cells):
    text = "t,a,b\n" + "".join(row.format(k) for k, row in enumerate(rows))
    with collected_doubts() as doubts:
        table = kl.read_table(text.encode(), separator=",", text_as_missing=True)
    assert len(doubts) == bool(cells)
    for doubt in doubts:
        assert doubt.startswith(f"The last rows have {cells} cells, but the table has 3 columns.")
        assert (doubt in table.attrs["notes"], len(table)) == (True, len(rows))


def test_a_padded_detail_is_not_taken_for_names_that_look_like_units():
    rows = "".join(f"2024-03-14 00:{k:02}:00,{k / 10},{k / 4}\n" for k in range(30))
    table = kl.read_table(f"Serial,1234,\ntime,kW,kWh\n{rows}".encode())
    assert list(table) == ["time", "kW", "kWh"]
    assert list(kl.read_table(f"Time,101,\ns,V,V\n{rows}".encode()))[:2] == ["Time", "101"]
