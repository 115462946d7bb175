import asyncio
import threading

import panel as pn
import param

from kalmanlab.studies.base import Study
from kalmanlab_dashboard.live import Live
from kalmanlab_dashboard.widgets import Status


class Counter(Study):
    x = param.Integer(0, bounds=(0, 99))


class Screen:
    def __init__(self):
        self.shown = []

    def show(self, data):
        self.shown.append(data)


def start(frames):
    study, screen, status = Counter(), Screen(), Status()
    live = Live(study, lambda s: ({screen: data} for data in frames(s)), status, pn.Column())
    live.start()
    return study, screen.shown, status


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.005)


def test_the_last_value_wins_and_those_between_are_skipped():
    started, gate = threading.Event(), threading.Event()

    def frames(study):
        if study.x == 1:
            started.set()
            gate.wait()
        yield "quick", study.x
        yield "slow", study.x

    async def drag():
        study, shown, status = start(frames)
        study.x = 1
        await until(started.is_set)
        for study.x in range(2, 50):
            assert status.busy
        gate.set()
        await until(lambda: not status.busy)
        return shown[2:], status.error

    assert asyncio.run(drag()) == ([("quick", 1), ("quick", 49), ("slow", 49)], "")


def test_slow_work_shows_progress_and_can_be_cancelled():
    def frames(study):
        while study.x == 1:
            study.progress(0.25)
        yield study.x

    async def cancel():
        study, shown, status = start(frames)
        study.x = 1
        await until(lambda: status.progress == 0.25)
        status.on_cancel()
        await until(lambda: not status.busy)
        cancelled = status.error
        study.x = 2
        await until(lambda: not status.busy)
        return cancelled[:9], shown, status.error

    assert asyncio.run(cancel()) == ("Cancelled", [0, 2], "")


def test_an_error_is_put_in_words_and_the_last_good_frame_stays(caplog):
    def frames(study):
        if study.x == 1:
            raise ValueError("x is odd")
        yield 1 / (study.x - 2)

    async def fail():
        study, shown, status = start(frames)
        errors = []
        for study.x in (1, 2, 3):
            await until(lambda: not status.busy)
            errors.append(status.error)
        return errors, shown

    errors, shown = asyncio.run(fail())
    assert errors[0].startswith("x is odd")
    assert "could not compute" in errors[1]
    assert "ZeroDivisionError" in caplog.text
    assert (errors[2], shown) == ("", [-0.5, 1])
