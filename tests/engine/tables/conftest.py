import pytest

import kalmanlab as kl


@pytest.fixture(scope="session")
def log():
    return kl.example_table(days=21)


@pytest.fixture(scope="session")
def earlier(log):
    return log[:4000]


@pytest.fixture(scope="session")
def later(log):
    return log[4000:]


@pytest.fixture(scope="session")
def roles():
    sensors = ["temperature", "humidity", "light", "co2"]
    return {"sensors": sensors, "public": ["temperature"], "private": ["occupancy"]}


@pytest.fixture(scope="session")
def policy(earlier, roles):
    return kl.protect_table(earlier, **roles)
