import threading
from contextlib import suppress

from kalmanlab_dashboard.turns import Turns


def follower(turns):
    ran = threading.Event()

    def job():
        with turns.take():
            ran.set()

    threading.Thread(target=job, daemon=True).start()
    return ran


def test_a_job_waits_for_the_one_before_it_even_if_that_fails():
    turns = Turns(seconds=600)
    with suppress(KeyError), turns.take():
        ran = follower(turns)
        assert not ran.wait(0.1)
        raise KeyError
    assert ran.wait(30)


def test_a_slow_job_does_not_hold_up_the_next():
    turns = Turns(seconds=0.01)
    with turns.take():
        assert follower(turns).wait(30)
