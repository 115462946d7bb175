"""Ways in which a table could be published, passed or misread without anyone being told."""

import numpy as np
import pandas as pd
import pytest

import kalmanlab as kl
from kalmanlab.studies import DataStudy

ROLES = {"sensors": ["temperature", "co2"], "public": "temperature", "private": "occupancy"}


@pytest.fixture(scope="module")
def log():
    return kl.example_table(days=4)


def test_only_a_clock_is_published_beside_the_estimates(log):
    empty = log["occupancy"] == 0
    for name, column, published in [
        ("minutes_since_motion", empty.groupby((~empty).cumsum()).cumsum(), False),
        ("day type", empty.map({True: "vacant", False: "in use"}), False),
        ("minutes", 5.0 * np.arange(len(log)), True),
    ]:
        table = log.drop(columns="time").assign(**{name: column})
        policy = kl.fit_table(table, **ROLES)
        assert list(policy.apply(table)) == [name] * published + ["temperature"]


def test_a_table_with_the_newest_row_first_is_not_released(log):
    with pytest.raises(ValueError, match="Time runs backwards"):
        kl.fit_table(log, **ROLES).apply(log[::-1])


def test_rows_that_could_show_no_leak_are_not_called_a_pass(log):
    study = DataStudy(table=log.assign(occupancy=log["occupancy"].where(log.index < 576, 0)))
    assert not study.audit.conclusive
    assert "is met" not in study.summary


def test_no_column_with_a_private_name_is_guessed_to_be_public(log):
    table = log[["occupancy", "co2"]].assign(people=2 * log["occupancy"]).iloc[:, [0, 2, 1]]
    roles = DataStudy(table=table).column_roles
    assert roles == {"occupancy": "private", "people": "unused", "co2": "public"}


@pytest.mark.parametrize("remark", ['door "A" open', "door 'A' open", "it's shut, now"])
def test_quotes_in_a_remark_do_not_hide_the_separator(remark):
    table = pd.DataFrame({"a": np.arange(200) / 4, "note": [remark, *["ok"] * 19] * 10, "b": 1.5})
    read = kl.read_table(table.to_csv(index=False).encode())
    assert read.to_dict("list") == table.to_dict("list")


@pytest.mark.parametrize(
    "text",
    [
        "t,a,b\n" + "".join(f"{k},1.5,2.5{',' * (k % 2)}\n" for k in range(60)),
        "t a b\n" + "".join(f"{k}\t1.5 2.5\n" for k in range(60)),
    ],
    ids=["some trailing commas", "tabs and spaces"],
)
def test_uneven_separators_get_a_question_whose_answer_reads_the_file(text):
    with pytest.raises(kl.AmbiguousFile) as doubt:
        kl.read_table(text.encode())
    (separator,) = doubt.value.choices.values()
    table = kl.read_table(text.encode(), separator=separator)
    assert table.to_dict("list") == {"t": list(range(60)), "a": [1.5] * 60, "b": [2.5] * 60}
