"""A publisher gives what one `apply` gives, never a row twice, and resumes from its file."""

import json
import stat
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import kalmanlab as kl
from kalmanlab.doubts import collected_doubts
from kalmanlab.storage import from_json, to_json
from memory import traced_memory

pytestmark = pytest.mark.filterwarnings("error::kalmanlab.DataWarning")

SHAPES = {
    "time column": lambda t: t,
    "text times": lambda t: t.assign(time=t["time"].astype(str)),
    "dated index": lambda t: t.set_index("time"),
    "no times": lambda t: t.drop(columns="time"),
}
each_shape = pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)


def sent(publisher, chunks):
    """Each chunk goes to a publisher that was saved and loaded again."""
    pieces = []
    for chunk in chunks:
        pieces.append(publisher.send(chunk))
        publisher = from_json(to_json(publisher))
    assert publisher.rows_sent == sum(map(len, pieces))
    return pd.concat(pieces)


def assert_same(found, expected):
    assert_frame_equal(found, expected, rtol=1e-9, check_freq=False)


@each_shape
@pytest.mark.parametrize("overlap", [0, 7, 10_000], ids=["apart", "overlapping", "growing"])
def test_chunks_give_what_one_apply_gives(either, later, shape, overlap):
    table = shape(later[:600])
    cuts = [0, 0, 1, 2, 2, *np.sort(np.random.default_rng(overlap).integers(3, 600, 6)), 600, 600]
    chunks = [table.iloc[max(a - overlap, 0) : b] for a, b in pairwise(cuts)]
    assert_same(sent(either.stream(seed=3), chunks), either.apply(table, seed=3))


@pytest.mark.parametrize("seed", range(3))
def test_so_they_do_with_every_fault(either, later, seed):
    rng, table = np.random.default_rng(seed), later[:900].reset_index(drop=True)
    for name, value, length in [
        ("co2", 600.0, 350),
        ("light", np.nan, 40),
        ("heater", np.inf, 3),
        ("temperature", -9999.0, 2),
        ("time", pd.NaT, 2),
    ]:
        table.loc[(first := rng.integers(5, 500)) : first + length, name] = value
    table = table.drop(range(700, 730)).drop(rng.choice(700, 20))
    cuts = [0, *np.sort(rng.integers(0, len(table), 12)), len(table)]
    with collected_doubts():
        whole = either.apply(table, seed=seed)
        pieces = sent(either.stream(seed=seed), [table[a:b] for a, b in pairwise(cuts)])
    assert_same(pieces, whole)


def test_blocks_inside_one_call_join_up(driven, log):
    assert_same(sent(driven.stream(seed=0), [log[:3000], log[3000:]]), driven.apply(log, seed=0))


@pytest.mark.parametrize("overlap", [0, 5, 200])
def test_frames_with_no_times_that_each_count_from_zero(policy, later, overlap):
    table = later[:400].drop(columns="time")
    chunks = [table[max(k - overlap, 0) : k + 40].reset_index(drop=True) for k in range(0, 400, 40)]
    found = sent(policy.stream(seed=0), chunks)["temperature"]
    np.testing.assert_allclose(found, policy.apply(table, seed=0)["temperature"], rtol=1e-9)


@each_shape
def test_old_rows_are_not_sent_again_even_if_mended(policy, later, shape):
    table, publisher = shape(later[:300]), policy.stream()
    publisher.send(table)
    mended = table.assign(co2=table["co2"].mask(np.arange(300) % 50 == 49, 500))
    assert publisher.send(mended).empty
    with pytest.warns(kl.DataWarning, match="ends before the last row"):
        assert publisher.send(table.iloc[:100]).empty
    assert publisher.rows_sent == 300


def test_a_failed_or_cancelled_call_leaves_the_publisher_as_it_was(either, log):
    def cancel(share):
        if share > 0:
            raise KeyboardInterrupt

    publisher = either.stream()
    publisher.send(log[:50])
    before = to_json(publisher)
    with pytest.raises(KeyboardInterrupt):
        publisher.send(log, progress=cancel)
    with pytest.raises(ValueError, match="'co2' has 'ERR' in row 5001"):
        publisher.send(log.assign(co2=log["co2"].astype(object).mask(log.index == 5000, "ERR")))
    with pytest.raises(ValueError, match="has no times, but the rows sent so far had dates"):
        publisher.send(log.drop(columns="time"))
    with pytest.raises(ValueError, match="expected a DataFrame"):
        publisher.send([1, 2])
    assert to_json(publisher) == before


def test_the_saved_state_is_its_owners_alone_and_does_not_grow(policy, log, tmp_path):
    path, publisher, sizes = tmp_path / "state.json", policy.stream(), []
    path.touch(0o644)
    for rows in (200, 6000):
        publisher.send(log[:rows])
        kl.save(publisher, path)
        sizes.append(path.stat().st_size)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert sizes[1] < 1.02 * sizes[0]
    assert "secret" in json.loads(path.read_text())["secret"]
    assert json.loads(path.read_text())["key"] not in repr(publisher)


@pytest.mark.parametrize(
    "changes",
    [{"key": "00"}, {"key": 5}, {"drawn": 0}, {"state": []}, {"state": 1}, {"policy": None}],
    ids=str,
)
def test_a_damaged_state_is_refused(policy, later, changes):
    publisher = policy.stream()
    publisher.send(later[:20])
    with pytest.raises(ValueError, match="expected"):
        from_json(json.dumps(json.loads(to_json(publisher)) | changes).encode())


def test_a_warning_points_at_the_users_own_line(policy, later):
    for publish in (policy.apply, policy.stream().send):
        with pytest.warns(kl.DataWarning) as caught:
            publish(later[:50].assign(temperature=np.nan))
        assert {each.filename for each in caught} == {__file__}


def test_a_state_that_was_saved_without_an_array_opens_but_not_one_that_lost_it(policy, later):
    whole, lacking = policy.stream(seed=0), policy.stream(seed=0)
    for publisher in (whole, lacking):
        publisher.send(later[:20])
    del lacking._position.arrays["clock"]["leap"]
    assert from_json(to_json(lacking)).send(later[:40]).equals(whole.send(later[:40]))
    lost = json.loads(to_json(whole))
    lost["state"] = [entry for entry in lost["state"] if entry[1] != "leap"]
    with pytest.raises(ValueError, match="checksum"):
        from_json(json.dumps(lost).encode())


def test_a_short_piece_from_cold_names_stream(either, later):
    with pytest.warns(kl.DataWarning, match=r"policy\.stream\(\)"):
        assert "from cold" in either.apply(later[:60]).attrs["warnings"][0]
    assert either.stream().send(later[:60]).attrs == either.apply(later).attrs == {}


def test_working_memory_does_not_grow_with_the_rows_or_the_gaps(driven):
    table = kl.example_table(days=400)
    table["time"] += pd.to_timedelta(table.index // 5000 * 400, "D")

    def peak(rows):
        with traced_memory() as used:
            driven.apply(rows)
        return used.peak

    short, long = peak(table[:15_000]), peak(table)
    # The times as numbers, and the two columns of the result.
    assert long - short < 4 * 8 * (len(table) - 15_000)


def edited(policy, **changes):
    return from_json(json.dumps(json.loads(to_json(policy)) | changes).encode())


def test_a_hide_that_was_raised_by_hand_shows_its_true_figure(either):
    with pytest.warns(kl.DataWarning, match="says that hide is 0.99"):
        loaded = edited(either, hide=0.99)
    assert loaded.hide == pytest.approx(1 - either.promised_private["occupancy"])
    assert loaded.promised_private == either.promised_private


def test_so_does_a_design_that_was_changed_by_hand(policy):
    with pytest.warns(kl.DataWarning, match="says that hide is 0.8"):
        loaded = edited(policy, design=0)
    with collected_doubts():
        assert loaded.promised_private == policy.redesign(0).promised_private
    assert loaded.hide == pytest.approx(1 - loaded.promised_private["occupancy"])
    assert loaded.hide < 0.8
