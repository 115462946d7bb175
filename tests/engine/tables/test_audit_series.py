import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import kalmanlab as kl
from kalmanlab.tables.audit.pairing import paired
from kalmanlab.tables.wall_clock import clock_features, local_seconds

TIMES = pd.date_range("2025-03-24", periods=600, freq="30min")  # over the change to summer time
VALUES = pd.Series(np.random.default_rng(0).normal(size=600), TIMES, name="q")


def test_errors_are_in_the_secrets_units_and_match_the_closed_form():
    signal, noise = np.random.default_rng(1).normal(size=(2, 4000))
    secret = pd.Series(20 + 3 * signal, name="fever (°C)")
    audit = kl.audit_series(signal + noise, secret, progress=(seen := []).append)
    attack = audit.private["fever (°C)"].release
    assert audit.worst == pytest.approx(0.5, abs=0.04)
    assert attack.errors.rms == pytest.approx(3 / np.sqrt(2), rel=0.04)
    assert attack.errors.baseline_rms == pytest.approx(3, rel=0.04)
    assert attack.right is None
    assert f"off by {attack.errors.rms:.1f} °C" in str(audit)
    assert "clock alone gives away was not measured" in str(audit)
    assert audit.summary().shape == (1, 4)
    assert (seen, seen[-1]) == (sorted(seen), 1)


def test_a_yes_or_no_secret_is_guessed_as_often_as_bayes_would():
    rng = np.random.default_rng(2)
    home = rng.random(5000) < 0.3
    audit = kl.audit_series(2 * home + rng.normal(size=5000), home)
    attack, cut = audit.private["private"].release, 1 + np.log(7 / 3) / 2
    assert attack.right == pytest.approx(0.7 * norm.cdf(cut) + 0.3 * norm.sf(cut - 2), abs=0.02)
    assert attack.right_by_guessing == pytest.approx(1 - home.mean())
    assert f"{attack.right:.0%} of the time" in str(audit)


def test_the_clock_and_the_release_each_get_their_share():
    times = pd.date_range("2025-01-06", periods=3000, freq="15min")
    own, noise = np.random.default_rng(3).normal(size=(2, 3000))
    routine = (times.hour >= 9) & (times.hour < 17) & (times.day_of_week < 5)
    secret = np.sqrt(2) * routine / routine.std() + own + noise
    audit = kl.audit_series(own, secret, time=times)
    leak = audit.private["private"]
    found = (leak.clock_alone, leak.release.best, leak.added_to_clock)
    # What an attacker who knew the formula would get on this sample: about 1/2, 1/4 and 1/4.
    clock, alone, both = (1 - np.var(e) / secret.var() for e in (own + noise, secret - own, noise))
    assert found == pytest.approx((clock, alone, both - clock), abs=0.04)
    assert "No release can hide a routine" in str(audit)


def test_a_table_with_its_time_column_gaps_and_shuffled_rows():
    table = pd.DataFrame({"when": TIMES, "a": VALUES.to_numpy()}).sample(frac=1, random_state=0)
    secrets = pd.DataFrame({"<b>": table["a"].mask(table.index % 7 == 0), "other": table.index % 2})
    audit = kl.audit_series(table.sort_index().assign(empty=np.nan), secrets, units={"<b>": "W"})
    assert audit.private["<b>"].release.best > 0.99
    assert audit.private["<b>"].release.errors.unit == "W"
    assert audit.private["other"].clock_alone is not None
    assert "<b>" not in audit._repr_html_()


def test_a_wild_secret_cell_is_named_and_does_not_hide_the_leak():
    secret = (VALUES.to_numpy() > 0).astype(float)
    audit = kl.audit_series(secret, np.where(np.arange(600) == 300, 255, secret))
    assert audit.worst > 0.99
    assert "1 wild value of 'private': 255" in str(audit)


def test_rows_are_paired_by_the_instant():
    utc = VALUES.tz_localize("UTC")
    seen, _, times = paired(utc[::-1], utc.tz_convert("Europe/Paris")[5:], None)
    assert seen["q"].tolist() == VALUES[5:].tolist()
    assert str(times.tz) == "Europe/Paris"
    hourly = VALUES.resample("h").mean()
    for private, time in [(VALUES, None), (VALUES.to_numpy(), TIMES)]:
        assert paired(hourly, private, time)[0]["q"].tolist() == hourly.repeat(2).tolist()
    assert paired(hourly[:200], VALUES, None)[0]["q"][410:].isna().all()


def test_the_clock_is_the_wall_clock_however_it_is_written():
    zoned = TIMES.tz_localize("UTC").tz_convert("Europe/Paris")
    expected = np.column_stack([(zoned.hour + zoned.minute / 60) / 24, zoned.day_of_week >= 5])
    holed = pd.Series(zoned).mask(np.arange(600) == 7)
    for times in (zoned, zoned.as_unit("s"), zoned.astype(str), zoned.astype(object), holed):
        np.testing.assert_allclose(clock_features([local_seconds(times)]), expected, atol=1e-9)


def test_times_that_cannot_be_seconds_are_doubted():
    with pytest.warns(kl.DataWarning, match="read as seconds"):
        kl.audit_series(VALUES.to_numpy()[:100], VALUES.to_numpy()[:100], time=np.arange(100))


@pytest.mark.parametrize(
    ("released", "private", "options", "message"),
    [
        (None, VALUES, {}, "released is None"),
        (np.ones(599), VALUES, {}, "released has 599 rows and private has 600"),
        (np.ones((600, 2, 2)), VALUES, {}, "released has shape"),
        (VALUES * np.nan, VALUES, {}, "released has no value"),
        (VALUES * np.inf, VALUES, {}, "expected a finite number"),
        (VALUES.astype(str) + "x", VALUES, {}, "expected a finite number"),
        (pd.Series(TIMES), VALUES, {}, "released holds no values"),
        (VALUES[:50], VALUES[:50], {}, "private has 50 values of 'q'"),
        (VALUES, VALUES * 0, {}, "'q' never changes"),
        (VALUES, np.ones((600, 17)), {}, "the limit is 16"),
        (VALUES.shift(1, freq="400D"), VALUES, {}, "cover 0% of the rows"),
        (VALUES.tz_localize("UTC"), VALUES, {}, "expected times of one kind"),
        (VALUES, VALUES, {"time": TIMES[1:]}, "time has shape"),
        (VALUES, VALUES, {"time": "when"}, "neither table has a column"),
        (VALUES, VALUES, {"time": ["noon"] * 600}, "time starts with 'noon'"),
        (VALUES, VALUES, {"units": {"r": "m"}}, "units names 'r'"),
        (VALUES, VALUES, {"units": "m"}, "expected a dict"),
    ],
)
def test_bad_arguments_are_named(released, private, options, message):
    with pytest.raises(ValueError, match=message):
        kl.audit_series(released, private, **options)


@pytest.mark.parametrize(("starts", "conclusive"), [([1010], False), ([110, 710, 1010], True)])
def test_a_secret_that_no_attacker_could_learn_is_inconclusive(starts, conclusive):
    secret = np.isin(np.arange(1800), np.add.outer(starts, np.arange(80))).astype(float)
    audit = kl.audit_series(secret, secret)
    assert audit.conclusive == conclusive == (audit.worst > 0.9)
    assert ("shows nothing" in str(audit)) != conclusive


def test_bare_dates_pair_rows_only_with_their_time_of_day(later):
    days = later.assign(time=later["time"].dt.strftime("%Y-%m-%d"))
    secret = days[["time", "occupancy"]]
    for released in (days[["time", "light"]][:-1], later[["time", "light"]]):
        with pytest.raises(ValueError, match="Many rows share one time"):
            paired(released, secret, None)
    timed = secret.assign(at=later["time"].dt.strftime("%H:%M:%S"))
    seen, secrets, _ = paired(later[["time", "light"]][::-1], timed, None)
    assert (seen["light"].tolist(), list(secrets)) == (later["light"].tolist(), ["occupancy"])
    daily = days.groupby("time")["light"].mean()
    assert paired(daily, secret, None)[0]["light"].tolist() == days["time"].map(daily).tolist()
