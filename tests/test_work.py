import threading

import pytest

from linkwright.work import both, spread, working


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_nested_calls_keep_their_order(threads):
    with working(threads):
        found = spread(lambda row: spread(lambda column: 10 * row + column, range(row)), range(9))
    assert found == [[10 * row + column for column in range(row)] for row in range(9)]


def test_one_thread_is_the_callers_own():
    with working(1):
        used = spread(lambda _: spread(lambda _: threading.get_ident(), range(3)), range(3))
    assert used == [[threading.get_ident()] * 3] * 3


def test_a_thread_that_falls_idle_joins_a_nested_call():
    meeting, helpers = threading.Barrier(2, timeout=30), []

    def short():
        helpers.append(threading.current_thread())
        meeting.wait()

    def long():
        meeting.wait()
        helpers[0].join()
        return sorted(spread(lambda _: meeting.wait(), range(2)))

    with working(2):
        assert both(long, short)[0] == [0, 1]


def test_the_first_items_error_is_raised_though_a_later_one_came_sooner():
    failed = threading.Event()

    def fail(item):
        if item == 0:
            failed.wait(30)
        failed.set()
        raise ValueError(item)

    with working(2), pytest.raises(ValueError, match="0"):
        spread(fail, range(50))


def test_an_interrupt_stops_the_nested_calls_of_other_threads():
    started, done = threading.Event(), []

    def interrupted():
        started.wait(30)
        raise KeyboardInterrupt

    def slow(item):
        started.set()
        done.append(threading.Event().wait(0.01))

    before = threading.active_count()
    with working(2), pytest.raises(KeyboardInterrupt):
        both(interrupted, lambda: spread(slow, range(3000)))
    assert len(done) < 3000 and threading.active_count() <= before
