"""What policies promise and leak on real recordings, and the cost of designing and publishing."""

import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from measure import best_time, peak_memory, print_table

import kalmanlab as kl
from engine.tables.attacks import in_pieces, measure, r_squared, wander
from kalmanlab.tables.audit.attackers import attack
from kalmanlab.tables.audit.secret import Secret
from support import RECORDINGS

DRAWS = 48  # a mean of twelve can be off by 0.1 on the shorter logs
ROOM = {
    "sensors": ["temperature", "humidity", "light", "co2"],
    "public": "temperature",
    "private": "occupancy",
}


def recordings():
    """Each task's training rows, later rows, sensors, public column and private column."""

    def split(path, share, rows=None):
        table = kl.read_table(RECORDINGS / path, text_as_missing=True, dayfirst=True)[:rows]
        return table[: int(share * len(table))], table[int(share * len(table)) :]

    office = [kl.read_table(RECORDINGS / f"occupancy/data{k}.txt") for k in ("training", "test")]
    robod = split("robod/combined_Room3.csv", 2 / 3)
    room = split("room/Occupancy_Estimation.csv", 1 / 2)
    house = split("household/household_power_consumption.csv", 2 / 3, 20_160)
    air = ["air_temperature", "indoor_relative_humidity", "indoor_co2"]
    use = ["illuminance", "sound_pressure_level", "lighting_energy", "plug_load_energy"]
    nodes = ["S1_Temp", "S2_Temp", "S1_Light", "S2_Light", "S3_Light", "S1_Sound", "S5_CO2"]
    meters = [f"global_{k}active_power" for k in ("", "re")] + [f"sub_metering_{k}" for k in "123"]
    return {
        "Office": (
            *office,
            ["Temperature", "Humidity", "Light", "CO2"],
            "Temperature",
            "Occupancy",
        ),
        "ROBOD temperature": (*robod, air + use, "air_temperature", "occupant_presence"),
        "ROBOD CO2": (*robod, air + use, "indoor_co2", "occupant_presence"),
        "Room": (*room, [*nodes, "S6_PIR", "S7_PIR"], "S1_Temp", "Room_Occupancy_Count"),
        "Household": (*house, meters, "global_active_power", "sub_metering_3"),
    }


def with_range(value, span):
    return f"{value:.2f} ({min(span):.2f} to {max(span):.2f})"


def by_chance(earlier, later):
    """The audit's mean score on slow noise that has nothing to do with these true values."""
    blocks = [each.ffill().to_numpy(float) for each in (earlier, later)]
    secret, rng = Secret.in_later_block(*blocks), np.random.default_rng(0)

    def noise(rows):
        return (wander(rng, rows, 100) + 0.3 * rng.normal(size=rows))[:, None]

    return np.mean([attack(secret, [*map(noise, secret.sizes)]).best for _ in range(DRAWS)])


def promises():
    rows = []
    for name, (earlier, later, sensors, public, private) in recordings().items():
        policy = kl.protect_table(earlier, sensors=sensors, public=public, private=private)
        audits = [
            kl.audit_table(policy, earlier, later, draws=1, seed=k, rivals=k == 0)
            for k in range(DRAWS)
        ]
        attacks = [audit.worst for audit in audits]
        kept = [audit.public[public].measured for audit in audits]
        first = audits[0].private[private]
        rows.append(
            (
                name,
                with_range(policy.promised_private[private], policy.private_range[private]),
                with_range(np.mean(attacks), attacks),
                f"{by_chance(earlier[private], later[private]):.2f}",
                f"{first.public_alone.best:.2f}",
                f"{first.clock_alone:.2f}",
                with_range(policy.promised_public[public], policy.public_range[public]),
                with_range(np.mean(kept), kept),
                ", ".join(rival.name for rival in audits[0].rivals if rival.wins) or "None",
            )
        )
    header = ("task", "promise", "attack", "chance", "raw column", "clock", "promised public")
    print_table("R² at hide = 0.8", (*header, "kept", "rivals that win"), rows)


def mean_attack(policy, earlier, later):
    audit = partial(kl.audit_table, policy, earlier, later, rivals=False, draws=1)
    return np.mean([audit(seed=k).worst for k in range(4)])


def failures():
    """Each sensor that can be estimated reads 0 in turn, throughout the later rows."""
    rows = []
    for name, (earlier, later, sensors, public, private) in recordings().items():
        policy = kl.protect_table(earlier, sensors=sensors, public=public, private=private)
        healthy = mean_attack(policy, earlier, later)
        for sensor, rest in zip(policy.sensors, policy.substitutes.usual_rest, strict=True):
            if rest and sensor != private:
                failed = later.assign(**{sensor: 0.0})
                believed = mean_attack(replace(policy, substitutes=None), earlier, failed)
                rows.append((name, sensor, healthy, believed, mean_attack(policy, earlier, failed)))
    print_table("A sensor fails to 0", ("task", "sensor", "healthy", "believed", "estimated"), rows)


def interruptions():
    """The audit's attack and the public R², in cold calls and with a flaky sensor."""
    rows = []
    for name, (earlier, later, sensors, public, private) in recordings().items():
        policy = kl.protect_table(earlier, sensors=sensors, public=public, private=private)
        secret = Secret.in_later_block(
            *(t[private].ffill().to_numpy(float) for t in (earlier, later))
        )
        row = [name]
        for piece, silent in ((10**6, 0), (60, 0), (120, 0), (10**6, 15)):
            blocks = [t.copy() for t in (earlier, later)]
            for block in blocks:
                block.loc[np.arange(len(block)) % 60 >= 60 - silent, public] = np.nan
            figures = []
            for rng in map(np.random.default_rng, range(DRAWS)):
                seen = [in_pieces(policy, block, piece, rng) for block in blocks]
                kept = r_squared(seen[1][public], later[public], earlier[public])
                figures.append((attack(secret, [each.to_numpy() for each in seen]).best, kept))
            row.append("{:.2f} / {:.2f}".format(*np.mean(figures, axis=0)))
        rows.append(row)
    ways = ("one call", "cold, 60 rows", "cold, 120 rows", "silent for 15 rows in 60")
    print_table("Interruptions: attack / public", ("task", *ways), rows)


def several_columns():
    """Means over four logs, in which the secret shows in the first `telling` columns."""
    rows, training, steps = [], 8000, 16_000
    for count, telling in ((8, 0), (1, 1), (3, 1), (8, 1), (3, 3)):
        figures, names = [], [f"x{k}" for k in range(count)]
        for rng in map(np.random.default_rng, range(4)):
            secret = wander(rng, steps, 10)
            table = pd.DataFrame({name: wander(rng, steps, 30) for name in names} | {"q": secret})
            table[names[:telling]] = table[names[:telling]].add(0.7 * secret, axis=0)
            earlier, later = table[:training], table[training:]
            policy = kl.protect_table(earlier, sensors=names, public=names, private="q")
            released = policy.apply(later, seed=rng)
            kept = [r_squared(released[name], later[name], earlier[name]) for name in names]
            means = [np.mean(part) if part else np.nan for part in (kept[:telling], kept[telling:])]
            figures.append((measure(policy, earlier, later)[1], *means))
        rows.append((count, telling, *(f"{each:.2f}" for each in np.mean(figures, axis=0))))
    header = ("columns", "that tell", "attack", "kept of those", "kept of the others")
    print_table("Unrelated public columns", header, rows)


def scaling():
    log, rows = kl.example_table(days=3500), []
    for count in (10_000, 100_000, 1_000_000):
        table = log[:count]
        gappy = table[table.index % 100 != 9]
        policy = kl.protect_table(table, **ROOM)
        jobs = (
            lambda t=table: kl.protect_table(t, **ROOM),
            lambda t=table, p=policy: p.apply(t),
            lambda t=gappy, p=policy: p.apply(t),
        )
        seconds = [best_time(job, repeats=1) for job in jobs]
        rows.append((f"{count:,}", *seconds, peak_memory(jobs[1]) / 1e6))
    steps = ("protect_table, s", "apply, s", "with a gap every 100 rows, s", "apply, MB")
    print_table("Size", ("rows", *steps), rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if RECORDINGS.exists():
        promises()
        failures()
        interruptions()
    else:
        print("\nThe real recordings are not present.")
    several_columns()
    scaling()
