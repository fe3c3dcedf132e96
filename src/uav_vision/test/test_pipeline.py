import queue
import threading

from uav_vision.pipeline import LivePipeline, map_ahead


class Bench:
    """Work on an item ends only when the test lets it."""

    def __init__(self, workers):
        self.gates = [threading.Event() for _ in range(10)]
        self.started, self.results = queue.Queue(), queue.Queue()
        self.pipeline = LivePipeline(self.work, lambda _, done: self.results.put(done), workers)

    def work(self, item):
        self.started.put(item)
        self.gates[item].wait(10)
        return 10 // item

    def finish(self, *items):
        for item in items:
            self.gates[item].set()
        return [self.results.get(timeout=10) for _ in items]


def test_the_newest_waiting_item_wins():
    bench = Bench(workers=1)
    bench.pipeline.offer(1)
    bench.started.get(timeout=10)
    assert [bench.pipeline.offer(item) for item in (2, 3, 5)] == [0, 1, 1]
    assert [done.result() for done in bench.finish(1, 5)] == [10, 2]
    bench.pipeline.close()


def test_a_backlog_starts_when_an_item_waits_and_ends_soon_after_none_does():
    bench = Bench(workers=1)
    bench.pipeline.offer(1)
    bench.started.get(timeout=10)
    assert not bench.pipeline.backlog
    bench.pipeline.offer(2)
    bench.finish(1, 2)
    backlogs = []
    for _ in range(10):
        backlogs.append(bench.pipeline.backlog)
        bench.pipeline.offer(1)
        bench.finish(1)
    assert backlogs == [True] * 8 + [False] * 2
    bench.pipeline.close()


def test_an_item_that_outlasts_closing_is_not_delivered():
    others = set(threading.enumerate())
    bench = Bench(workers=1)
    (worker,) = set(threading.enumerate()) - others
    bench.pipeline.offer(1)
    bench.started.get(timeout=10)
    bench.pipeline.close(timeout=0)
    bench.gates[1].set()
    worker.join(10)
    assert bench.results.empty()


def test_items_overlap_yet_results_and_errors_keep_their_order():
    bench = Bench(workers=3)
    assert [bench.pipeline.offer(item) for item in (1, 0, 5)] == [0, 0, 0]
    assert {bench.started.get(timeout=10) for _ in range(3)} == {0, 1, 5}
    first, second, third = bench.finish(5, 0, 1)
    assert (first.result(), type(second.exception()), third.result()) == (10, ZeroDivisionError, 2)
    bench.pipeline.close()


def test_a_source_in_lock_step_loses_nothing():
    room, seen = threading.Semaphore(3), []
    pipeline = LivePipeline(int, lambda item, _: (seen.append(item), room.release()), workers=3)
    for item in range(500):
        assert room.acquire(timeout=10)
        assert pipeline.offer(item) == 0
    assert all(room.acquire(timeout=10) for _ in range(3))
    pipeline.close()
    assert seen == list(range(500))


def test_map_ahead_keeps_order_and_reads_only_a_little_ahead():
    source = iter(range(100))
    results = map_ahead(str, source, workers=2)
    assert [next(results), next(results)] == ["0", "1"]
    assert next(source) < 10
