"""The times of every row are checked, in a column or in the index."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kalmanlab as kl
from kalmanlab.doubts import collected_doubts
from kalmanlab.storage import from_json, to_json
from kalmanlab.tables.stamps import DAY
from kalmanlab.tables.wall_clock import table_seconds

pytestmark = pytest.mark.filterwarnings("error::kalmanlab.DataWarning")


def zoned(table):
    return table.assign(time=table["time"].dt.tz_localize("UTC").dt.tz_convert("CET"))


USUAL_FORMS = {
    "column": lambda t: t,
    "index": lambda t: t.set_index("time"),
    "text": lambda t: t.assign(time=t["time"].astype(str)),
    "zone": zoned,
}
OTHER_FORMS = {
    "text index": lambda t: t.astype({"time": str}).set_index("time"),
    "level": lambda t: t.assign(room="A").set_index(["room", "time"]),
    "periods": lambda t: t.assign(time=t["time"].dt.to_period("min")),
    "period index": lambda t: t.set_index("time").to_period("min"),
    "categories": lambda t: t.astype({"time": str}).astype({"time": "category"}),
    "arrow": lambda t: t.convert_dtypes(dtype_backend="pyarrow"),
    "arrow zone": lambda t: zoned(t).convert_dtypes(dtype_backend="pyarrow"),
    "arrow index": lambda t: t.convert_dtypes(dtype_backend="pyarrow").set_index("time"),
}


@pytest.fixture(params=USUAL_FORMS)
def timed(request):
    return USUAL_FORMS[request.param]


def rows_with(fault, released):
    return next(each["rows"] for each in released.attrs["faults"] if each["fault"] == fault)


@pytest.mark.parametrize("length", [1, 8, 300])
def test_a_gap_is_so_many_rows_of_missing_cells(driven, later, timed, length):
    gap = (later.index >= 5500) & (later.index < 5500 + length)
    blank = later.assign(**{name: later[name].mask(gap) for name in list(later)[1:]})
    with kl.doubts.collected_doubts():
        expected = driven.apply(blank, seed=0)["temperature"][~gap]
    assert_allclose(driven.apply(timed(later[~gap]), seed=0)["temperature"], expected, rtol=1e-9)


def test_format_1_closes_a_gap_up_as_it_did_when_it_was_saved(format_1, later, timed):
    kept = later[(later.index % 10 > 0) & (later.index % 500 > 100)]
    released = format_1.apply(timed(kept), seed=0)["temperature"]
    assert_allclose(released, format_1.apply(kept.drop(columns="time"), seed=0)["temperature"])


def test_times_are_checked_but_not_published_by_a_policy_that_had_none(policy, later):
    untimed = replace(policy, time=None, dt=None, dated=False)
    publisher = untimed.stream(seed=0)
    with pytest.warns(kl.DataWarning, match="'time' is checked but left out"):
        pieces = [publisher.send(each.reset_index(drop=True)) for each in (later[:9], later[8:400])]
    assert_allclose(pd.concat(pieces), untimed.apply(later[:400].drop(columns="time"), seed=0))


def test_a_gap_of_years_draws_no_more_noise_than_one_of_a_month(policy, later):
    def drawn(days):
        publisher = policy.stream()
        publisher.send(later[:9])
        publisher.send(later[9:20].assign(time=later["time"] + pd.Timedelta(days=days)))
        return publisher.to_fields()["drawn"]

    assert drawn(0) < drawn(30) == drawn(30_000)


@pytest.mark.parametrize(
    ("fault", "words", "again"),
    [("doubled", "doubled", [1499]), ("reversed", "backwards", [9, 10])],
)
def test_rows_out_of_order_are_named_and_tell_nothing(policy, later, timed, fault, words, again):
    table = timed(later.iloc[np.r_[:1500, again, 1500:2000]])
    with pytest.warns(kl.DataWarning, match=f"{words} in rows? 1501"):
        whole, streamed = policy.apply(table, seed=0), policy.stream(seed=0).send(table)
    clean = policy.apply(later[:2000], seed=0)["temperature"].to_numpy()
    assert rows_with(fault, whole) == [[1500, 1500 + len(again)]]
    assert_allclose(streamed["temperature"], clean, rtol=1e-9)
    assert_allclose(whole["temperature"], np.insert(clean, [1500] * len(again), clean[1499]))


def test_a_clock_that_is_set_back_between_two_calls_is_named(policy, later):
    table, publisher = later.iloc[np.r_[:100, 88:96]], policy.stream()
    publisher.send(table[:100])
    with pytest.warns(kl.DataWarning, match="backwards in rows 101 to 108"):
        assert publisher.send(table).empty
    with pytest.warns(kl.DataWarning, match="backwards in rows 1 to 4"):
        assert len(publisher.send(later.iloc[np.r_[90:94, 100:110]])) == 10


def test_one_time_far_ahead_does_not_silence_the_publisher(policy, later):
    table = later[:200].assign(time=later["time"].mask(later.index == 4099, "2099-01-01"))
    publisher = policy.stream()
    assert len(publisher.send(table[:100])) == 100
    with pytest.warns(kl.DataWarning, match="taken for a mistake"):
        assert len(publisher.send(table[:150])) == 50
    assert len(publisher.send(table)) == 50


def ahead(later, rows, by):
    times = later["time"][:300].copy()
    times.iloc[rows] += pd.Timedelta(by)
    return later[:300].assign(time=times)


@pytest.mark.parametrize("rotated", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_nor_does_a_spell_of_them(policy, later, seed, rotated):
    rng = np.random.default_rng(seed)
    table = ahead(later, np.r_[40:42, 100 : rng.integers(103, 200)], "4000D")
    publisher, parts, start = policy.stream(seed=0), [], 0
    with collected_doubts() as doubts:
        for stop in [*np.sort(rng.integers(1, 300, 12)), 300, 300]:
            parts.append(publisher.send(table[max(start - 3, 0) * rotated : stop]))
            publisher, start = from_json(to_json(publisher)), stop
        whole = policy.stream(seed=0).send(table)
    assert all("taken for a mistake" in doubt for doubt in doubts)
    assert whole["time"].tolist() == table["time"].tolist()
    assert pd.concat(parts)["time"].tolist() == whole["time"].tolist()
    assert_allclose(pd.concat(parts)["temperature"], whole["temperature"], rtol=1e-12)


@pytest.mark.parametrize(
    ("steps", "unsent"),
    [
        ([1, 2, np.nan, 4005, 4006, 4007, 3999, 4008, 509, 4010], [6]),
        ([1, 2, 3, 100_001, 100_002, 99_995, 6, 7], [5]),
        ([1, 2, 100_000, 99_995, 4, 5], [3]),
        ([1, 2, 3, 100_000, 100_001, 100_050, 100_002, 100_003, 8, 9], []),
    ],
)
def test_a_spell_with_faults_of_its_own_is_sent_once_too(policy, later, steps, unsent):
    times = pd.Timestamp("2025-01-01") + pd.to_timedelta(300.0 * np.array(steps), "s")
    table, publisher = (
        later[: len(steps)].reset_index(drop=True).assign(time=times),
        policy.stream(),
    )
    with collected_doubts():
        assert publisher.send(table).index.tolist() == [*table.index.delete(unsent)]
        assert publisher.send(table).empty


def test_the_times_of_a_mistaken_spell_are_not_sent_again_when_they_come(policy, later):
    publisher = policy.stream()
    with pytest.warns(kl.DataWarning, match="row 121 from far ahead"):
        publisher.send(ahead(later, np.r_[100:120], "12D"))
    on_time = ahead(later, np.r_[:300], "12D")
    with pytest.warns(kl.DataWarning, match="doubled in rows 101 to 120"):
        assert publisher.send(on_time).index.tolist() == [*on_time.index.delete(np.r_[100:120])]


@pytest.mark.parametrize(("gap", "since"), [("10D", 2), ("11D", 400)])
def test_a_late_row_from_an_outage_does_not_set_the_clock_back(policy, later, gap, since):
    table = later[: 100 + since].copy()
    table.loc[table.index[100:], "time"] += pd.Timedelta(gap)
    publisher = policy.stream()
    publisher.send(table)
    with pytest.warns(kl.DataWarning, match="nothing is sent"):
        assert publisher.send(later[100:101]).empty


@pytest.mark.parametrize("step", [60, 900])
def test_another_rate_is_named_wherever_it_starts(either, later, timed, step):
    seconds = np.cumsum(np.where(np.arange(len(later)) < 1500, 300, step))
    table = later.assign(time=pd.Timestamp("2025-01-01") + pd.to_timedelta(seconds, "s"))
    with pytest.warns(kl.DataWarning) as caught:
        released = either.apply(timed(table))
    words = f"step of {step} s in rows 1501 to 2048, but the policy was trained at 300 s."
    assert any(words in str(each.message) for each in caught)
    assert rows_with("another rate", released) == [[1500, 2048]]


def test_rows_that_fill_an_earlier_hole_are_named_once(policy, later, timed):
    publisher = policy.stream()
    publisher.send(timed(later[:400].drop(later.index[100:150])))
    publisher = from_json(to_json(publisher))
    with pytest.warns(kl.DataWarning, match="gained 50 rows at times before the last one sent"):
        assert len(publisher.send(timed(later[:420]))) == 20
    for rows in (slice(440), slice(430, 460), slice(480), slice(20, 500)):
        assert len(publisher.send(timed(later[rows]))) == 20


def test_tables_that_begin_with_no_time_are_not_taken_for_one(policy, later):
    table, publisher = (
        later.assign(time=later.time.mask(np.arange(len(later)) % 50 == 0)),
        policy.stream(),
    )
    with collected_doubts() as doubts:
        for rows in (slice(50), slice(50, 60), slice(70)):
            publisher.send(table[rows])
    assert not any("gained" in each for each in doubts)


COUNTS = {
    "milliseconds": (lambda t: (t - pd.Timestamp(0)) // pd.Timedelta("1ms"), 300_000),
    "days": (lambda t: (t - pd.Timestamp("1899-12-30")) / pd.Timedelta("1D"), 1 / 288),
    "digits": (lambda t: t.dt.strftime("%Y%m%d%H%M"), 5),
    "durations, which it took for text": (lambda t: (t - t.iloc[0]).astype(str), 1),
}


@pytest.mark.parametrize("unit", COUNTS)
def test_format_1_still_publishes_a_file_whose_times_it_took_for_numbers(format_1, later, unit):
    count, dt = COUNTS[unit]
    release = replace(format_1.release, system=replace(format_1.release.system, dt=dt))
    table = kl.read_table(later.assign(time=count(later.time)).to_csv(index=False).encode())
    found = replace(format_1, release=release).apply(table, seed=0)
    assert_allclose(found.temperature, format_1.apply(later, seed=0).temperature)


def test_jitter_changes_nothing(policy, later):
    jitter = pd.to_timedelta(np.random.default_rng(0).uniform(-20, 20, len(later)), "s")
    found = policy.apply(later.assign(time=later["time"] + jitter), seed=0)
    assert_array_equal(found["temperature"], policy.apply(later, seed=0)["temperature"])


def test_training_times_are_found_in_any_form(earlier, roles, timed):
    policy = kl.fit_table(timed(earlier[:700].drop(range(300, 320))), **roles)
    assert (policy.dt, policy.dated) == (300, True)
    assert "skipped 1 step " in policy.notes[0]


def test_the_newest_row_first_is_refused(policy, later, timed):
    publisher = policy.stream()
    before = to_json(publisher)
    with pytest.raises(ValueError, match="Time runs backwards"):
        publisher.send(timed(later[::-1]))
    assert to_json(publisher) == before


def test_a_time_column_under_another_name_is_kept(either, later):
    renamed = either.apply(later.rename(columns={"time": "when"}), seed=0)
    assert renamed.rename(columns={"when": "time"}).equals(either.apply(later, seed=0))


def test_but_not_one_that_tells_of_the_secret(policy, later):
    motion = later["time"].where(later["occupancy"] > 0).ffill()
    with pytest.warns(kl.DataWarning, match="'last motion' looks like time.*left out"):
        released = policy.apply(later.drop(columns="time").assign(**{"last motion": motion}))
    assert list(released) == ["temperature"]


@pytest.mark.parametrize(
    ("times", "words"),
    [
        (lambda t: t.dt.strftime("%d/%m/%Y %H:%M"), "cannot be read"),
        (lambda t: 5.0 * np.arange(len(t)), "only their order is checked"),
    ],
)
def test_times_that_cannot_be_checked_are_passed_on_with_a_warning(policy, later, times, words):
    table = later.assign(time=times(later["time"]))
    with pytest.warns(kl.DataWarning, match=words):
        released = policy.apply(table, seed=0)
    assert released["time"].equals(table["time"])
    assert_array_equal(released["temperature"], policy.apply(later, seed=0)["temperature"])


@pytest.mark.parametrize("form", OTHER_FORMS.values(), ids=OTHER_FORMS)
def test_times_in_any_form_that_pandas_has_are_trained_on_and_sent_once(policy, later, roles, form):
    trained = kl.fit_table(form(later[:400]), **roles)
    assert (trained.dt, trained.dated) == (300, True)
    table, publisher = later[:400].drop(later.index[300:330]), policy.stream(seed=0)
    pieces = [publisher.send(form(table[k : k + 51])) for k in range(0, 400, 50)]
    expected = policy.apply(table, seed=0)
    assert_allclose(pd.concat(pieces)["temperature"], expected["temperature"], rtol=1e-9)
    with pytest.warns(kl.DataWarning, match="ends before the last row"):
        assert publisher.send(form(table[:100])).empty
    (found,), (plain,) = (table_seconds([each], "time") for each in (form(table), table))
    assert_array_equal(found - found[0], plain - plain[0])


@pytest.mark.parametrize("form", [lambda t: t, zoned])
def test_arrow_times_are_written_and_described_like_numpys(later, form):
    table = form(later[:50][["time"]].drop(later.index[20]))
    arrow = table.convert_dtypes(dtype_backend="pyarrow")
    assert kl.table_to_csv(arrow) == kl.table_to_csv(table)
    assert kl.time_axis(arrow).notes == kl.time_axis(table).notes


@pytest.fixture(scope="module")
def coarse(log, roles):
    """Rows that are stamped with the hour alone, and a policy for them."""
    table = log.assign(time=log["time"].dt.floor("h"))
    return table[4000:4500], kl.protect_table(table[:2000], **roles)


def test_rows_with_bare_dates_are_each_a_step_of_the_fit(earlier, roles):
    table = earlier[:700]
    bare = kl.fit_table(table.assign(time=table["time"].dt.normalize()), **roles)
    assert_allclose(bare.center, kl.fit_table(table, **roles).center)


@pytest.mark.parametrize("seed", range(5))
def test_rows_that_share_their_times_are_each_sent_once(coarse, seed):
    (table, policy), rng = coarse, np.random.default_rng(seed)
    cuts = np.cumsum([0, *rng.integers(30, 100, 5)])
    files = [table[a:b].reset_index(drop=True) for a, b in pairwise(cuts)]
    publisher, pieces = policy.stream(seed=0), []
    for k, newest in enumerate(files):
        pieces += [publisher.send(newest[:20]), publisher.send(newest)]
        for older in files[:k]:
            with pytest.warns(kl.DataWarning, match="ends before the last row"):
                assert publisher.send(older).empty
        publisher = from_json(to_json(publisher))
    expected = policy.apply(table, seed=0)["temperature"][: cuts[-1]]
    assert_allclose(pd.concat(pieces)["temperature"], expected, rtol=1e-9)


@pytest.mark.parametrize("stride", [100, 37])
def test_dates_outweigh_quiet_readings_that_agree_by_position(coarse, roles, stride):
    table, policy = coarse
    quiet = table.assign(**{name: table[name].iloc[0] for name in roles["sensors"]})
    publisher = policy.stream()
    with kl.doubts.collected_doubts():
        windows = (quiet[k * stride :][:100].reset_index(drop=True) for k in range(4))
        sent = pd.concat(map(publisher.send, windows))
    assert sent["time"].tolist() == table["time"][: 3 * stride + 100].tolist()


def test_shared_dates_that_autumn_repeats_are_sent_once(coarse):
    table, policy = coarse
    table = table.assign(time=table["time"] - pd.to_timedelta(3 * (table.index >= 4100), "h"))
    publisher = policy.stream()
    assert [len(publisher.send(table[:stop])) for stop in range(7, 200, 7)] == [7] * 28


def test_one_wrong_date_among_shared_ones_loses_no_row(coarse):
    table, policy = coarse
    times = table["time"].mask(table.index == 4150, "2000").mask(table.index == 4199, "2099")
    publisher, table = policy.stream(), table.assign(time=times)
    assert [len(publisher.send(table[a : a + 100])) for a in (0, 100, 200)] == [100] * 3


def test_cells_that_are_empty_or_rounded_this_time_are_no_other_readings(policy, later):
    publisher, again = policy.stream(), later[95:110]
    publisher.send(later[:100])
    again = again.assign(co2=again["co2"].mask(again.index < 4100))
    assert len(publisher.send(again.astype({"temperature": "float32"}))) == 10


@pytest.mark.parametrize(("rows", "sent"), [(288, 0), (300, 12)])
def test_a_clock_that_starts_again_is_named(policy, later, rows, sent):
    def day(first, rows):
        return later[first : first + rows].assign(time=pd.to_timedelta(300 * np.arange(rows), "s"))

    publisher = policy.stream()
    publisher.send(day(0, 288))
    assert publisher.send(day(0, 288)).empty
    with pytest.warns(kl.DataWarning, match="other readings at times that were sent"):
        assert len(publisher.send(day(288, rows))) == sent


@pytest.mark.parametrize(
    "clock",
    [lambda t: t.dt.strftime("%H:%M"), lambda t: t.dt.time, lambda t: t - t.dt.normalize(), None],
)
def test_bare_dates_get_their_time_of_day(later, clock):
    times = later["time"] if clock is None else later["time"].drop(later.index[500:600])
    table = pd.DataFrame({"day": times.dt.strftime("%Y-%m-%d"), "at": clock and clock(times)})
    (found,) = table_seconds([table], None)
    assert_allclose(found, (times - pd.Timestamp(0)).dt.total_seconds(), rtol=0, atol=1e-3)


def test_one_row_a_day_stays_at_midnight():
    (found,) = table_seconds([pd.DataFrame({"day": pd.date_range("2024", periods=9)})], "day")
    assert not (found % DAY).any()


def last_motion(table):
    return table["time"].where(table["occupancy"] > 0).ffill().bfill()


@pytest.mark.parametrize(
    ("name", "telltale"),
    [
        ("last_motion", last_motion),
        ("time of motion", lambda t: last_motion(t).astype(str)),
        ("time empty", lambda t: last_motion(t.assign(occupancy=1 - t["occupancy"])).astype(str)),
        ("last_changed", lambda t: t["time"].where(t["occupancy"].diff() != 0).ffill()),
        ("door opened", lambda t: t["time"].where(t["occupancy"].diff() != 0)),
        ("minutes empty", lambda t: 5 * (1 - t["occupancy"]).cumsum()),
    ],
)
@pytest.mark.parametrize("clock", [USUAL_FORMS["index"], USUAL_FORMS["text"]])
def test_a_column_that_only_looks_like_time_is_not_published(later, roles, name, telltale, clock):
    table = clock(pd.concat([telltale(later).rename(name), later], axis=1)[:600])
    policy = kl.fit_table(table, **roles)
    assert (policy.dt, name in policy.apply(table)) == (300, False)
    assert any(f"{name}' does not run like a clock" in note for note in policy.notes)


def test_nor_is_it_if_the_first_rows_are_busy(policy, later):
    table = later[later["occupancy"].to_numpy().argmax() :][:400]
    table = table.assign(occupancy=table["occupancy"].mask(np.arange(400) < 120, 1))
    table, publisher = table.assign(seen=last_motion(table)).drop(columns="time"), policy.stream()
    with pytest.warns(kl.DataWarning, match="'seen' looks like time"):
        assert list(policy.apply(table)) == ["temperature"]
    publisher.send(table[:100])
    with pytest.raises(ValueError, match="'seen' stood in for the time, but no longer"):
        publisher.send(table)


def test_nor_later_in_rows_where_it_runs_like_a_clock(later, roles):
    table = later.assign(seen=last_motion(later)).drop(columns="time")
    with pytest.warns(kl.DataWarning, match="'seen' does not run like a clock"):
        policy = kl.fit_table(table[:600], **roles)
    busy = table[table["occupancy"] > 0][:12]
    assert list(from_json(to_json(policy)).stream().send(busy)) == ["temperature"]


@pytest.mark.parametrize(
    "rare", [lambda t, away: t.mask(away), lambda t, away: t.mask(away).ffill()]
)
def test_a_time_that_stops_only_for_a_rare_secret_is_left_out(later, roles, rare):
    table, away = later[:600], np.arange(600) % 150 > 144
    table = table.assign(occupancy=1.0 * ~away, time=rare(table["time"], away))
    with pytest.warns(kl.DataWarning, match="'time' does not run like a clock"):
        assert kl.fit_table(table, **roles).time is None


def test_a_time_that_moves_only_with_a_restless_secret_is_left_out(later, roles):
    state = np.repeat(np.arange(200) % 2, np.random.default_rng(0).integers(3, 6, 200))[:600]
    table = later[:600].assign(occupancy=state)
    table["time"] = table["time"].where(table["occupancy"].diff() != 0).ffill()
    with pytest.warns(kl.DataWarning, match="'time' does not run like a clock"):
        assert kl.fit_table(table, **roles).time is None


def test_the_time_of_a_reading_that_is_polled_thrice_is_kept(earlier):
    table = earlier[:300].loc[np.repeat(np.arange(300), 3)].reset_index(drop=True)
    policy = kl.fit_table(table, sensors="temperature", public="temperature", private="co2")
    assert policy.time == "time"


def in_bursts(times):
    return times.mask(np.arange(len(times)) % 96 > 91).bfill().ffill()


HONEST_CLOCKS = {
    "bursts": in_bursts,
    "random arrivals": lambda t: (
        t.iloc[0]
        + pd.to_timedelta(np.random.default_rng(0).exponential(size=len(t)).cumsum() // 1, "s")
    ),
    "hours": lambda t: t.dt.floor("h"),
    "batches": lambda t: t.dt.ceil("h") + pd.to_timedelta(t.dt.ceil("h").dt.hour % 7, "s"),
    "uneven batches": lambda t: t.where(np.isin(np.arange(len(t)) % 15, [0, 4, 10])).ffill(),
    "frozen for a working day": lambda t: t.mask((t.index >= 108) & (t.index < 190)).ffill(),
    "times of day": lambda t: t.dt.strftime("%H:%M"),
    "text with blanks": lambda t: t.dt.strftime("%d/%m/%Y %H:%M").mask(np.arange(len(t)) % 90 < 9),
}


@pytest.mark.parametrize("clock", HONEST_CLOCKS.values(), ids=HONEST_CLOCKS)
def test_a_clock_that_stalls_for_other_reasons_is_kept(earlier, roles, clock):
    table = earlier[:900].assign(time=clock(earlier["time"][:900]))
    assert kl.fit_table(table, **roles).time == "time"


def test_a_renamed_clock_with_bursts_keeps_its_publisher_going(policy, later):
    table = later.assign(time=in_bursts(later["time"])).rename(columns={"time": "stamp"})[:600]
    publisher = policy.stream()
    with pytest.warns(kl.DataWarning, match="Time is doubled"):
        sent = pd.concat([publisher.send(table[:stop]) for stop in range(50, 601, 50)])
    assert sent["stamp"].tolist() == table["stamp"].unique().tolist()


def test_times_of_day_beside_bare_dates_are_not_lost_in_silence(earlier, roles):
    times = earlier["time"][:900].dt
    table = earlier[:900].assign(time=times.strftime("%Y/%m/%d"), clock=times.strftime("%H:%M:%S"))
    with pytest.warns(kl.DataWarning, match="times of day in 'clock' are not read"):
        kl.fit_table(table, **roles)


def test_an_audit_attacks_such_a_column(later):
    released = later[["time"]].assign(seen=last_motion(later), noise=np.cos(later.index**2))
    assert kl.audit_series(released, later[["time", "occupancy"]]).worst > 0.95


@pytest.mark.parametrize("levels", [["time", "occupancy"], ["occupancy"], ["light", "time"]])
def test_the_index_carries_no_secret_or_reading_out(policy, later, levels):
    with pytest.warns(kl.DataWarning, match=r"The index holds .*left out"):
        released = policy.apply(later.set_index(levels, drop=False), seed=0)
    assert set(released.index.names) <= {"time", None}
    assert_array_equal(released["temperature"], policy.apply(later, seed=0)["temperature"])


@pytest.mark.parametrize("seed", range(4))
def test_shuffled_training_rows_are_named(earlier, roles, seed):
    shuffled = earlier[:300].sample(frac=1, random_state=seed)
    with pytest.raises(ValueError, match="'time', the rows are shuffled"):
        kl.fit_table(shuffled, **roles)
    with pytest.raises(kl.DataWarning, match="index, the rows are shuffled"):
        kl.fit_table(shuffled.drop(columns="time"), **roles)


def test_rows_that_only_swap_places_are_fitted_with_a_warning(earlier, roles):
    swapped = earlier.iloc[np.arange(600) + np.tile([1, -1, 0], 200)]
    with pytest.warns(kl.DataWarning, match="many rows have swapped places"):
        policy = kl.fit_table(swapped, **roles)
    assert (policy.time, policy.dt) == ("time", 300)


def test_dates_in_text_are_no_telltale_once_the_reader_has_joined_the_times(earlier, roles):
    times = earlier["time"][:900].dt
    text = earlier[:900].assign(time=times.strftime("%H:%M:%S"))
    text.insert(0, "date", times.strftime("%d.%m.%Y"))
    policy = kl.fit_table(text, **roles)
    joined = kl.read_table(text.to_csv(index=False).encode(), dayfirst=True)
    assert policy.apply(joined)["date"].tolist() == earlier["time"][:900].tolist()


def test_a_lost_time_is_reported_though_only_a_telltale_is_left(later, roles):
    table = later[:600].assign(seen=last_motion(later), time_info=[{"a": 1}] * 600)
    policy = kl.fit_table(table, **roles)
    with pytest.warns(kl.DataWarning, match="'seen' looks like time"):
        assert list(policy.apply(table.drop(columns="time"))) == ["temperature"]


def test_stacked_logs_are_named_and_every_row_is_published(earlier, later, roles):
    first = earlier[:400].set_index("time")
    stacked = pd.concat({"a": first, "b": later[:400].drop(columns="time").set_axis(first.index)})
    with pytest.warns(kl.DataWarning, match="same period comes more than once"):
        policy = kl.fit_table(stacked, **roles)
    with kl.doubts.collected_doubts():
        assert policy.redesign(0.5).apply(stacked)["temperature"].is_unique


def test_two_time_columns_are_refused(earlier, roles):
    with pytest.raises(ValueError, match="2 columns named 'time'"):
        kl.fit_table(pd.concat([earlier, earlier["time"]], axis=1), **roles)


@pytest.mark.parametrize("block", [0, 1])
def test_an_audit_of_rows_out_of_order_is_inconclusive(policy, earlier, later, block):
    blocks = [earlier[-900:], later[:900]]
    blocks[block] = pd.concat([blocks[block][600:], blocks[block][:600]])
    audit = kl.audit_table(policy, *blocks, rivals=False, seed=0)
    assert (audit.unread, audit.conclusive) == (pytest.approx(2 / 3), False)
    assert "Sort the rows" in audit.verdicts[0]


@pytest.mark.parametrize("publish", [kl.Policy.apply, lambda policy, t: policy.stream().send(t)])
@pytest.mark.parametrize(
    ("times", "named"),
    [
        (last_motion, True),
        (lambda t: t["time"].where(t["occupancy"] > 0), True),
        (lambda t: t["time"].where(t["occupancy"].diff() != 0), True),
        (lambda t: t["time"].mask(t.index % 50 == 9).ffill(), False),
    ],
)
def test_format_1_says_if_its_time_column_may_tell_a_secret(format_1, later, publish, times, named):
    with pytest.warns(kl.DataWarning) as caught:
        released = publish(format_1, later.assign(time=times(later)))
    for said in ([str(each.message) for each in caught], released.attrs["warnings"]):
        assert any("may give a private column away" in each for each in said) == named
