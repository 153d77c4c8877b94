"""The one way to start work on another thread, so that no failure goes unnoticed."""

import queue
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future

from slack_listener import logs


def start[T](
    name: str,
    work: Callable[[], T],
    *,
    on_failure: Callable[[Exception], object] | None = None,
) -> Future[T]:
    """Run `work` on a thread that does not keep the process alive.

    Whatever it raises is raised again by the future's `result`, and passed to `on_failure`.
    Without `on_failure` it is also logged as a defect, because nobody may ever ask for the result.
    """
    future: Future[T] = Future()

    def run() -> None:
        try:
            result = work()
        except Exception as error:
            try:
                if on_failure:
                    on_failure(error)
                else:
                    logs.defect("background_work_failed", error, work=name)
            finally:
                future.set_exception(error)
        else:
            future.set_result(result)

    threading.Thread(target=run, name=name, daemon=True).start()
    return future


def start_awaited[T](name: str, work: Callable[[], T]) -> Future[T]:
    """As `start`, for a caller that will ask for the result and so deals with any failure."""
    return start(name, work, on_failure=lambda error: None)


def map_all[T, R](
    name: str, function: Callable[[T], R], items: Iterable[T], at_once: int = 8
) -> list[R]:
    """Apply `function` to several items at a time. A failure is raised here."""
    waiting: queue.SimpleQueue[tuple[int, T]] = queue.SimpleQueue()
    for numbered in enumerate(items):
        waiting.put(numbered)
    results: dict[int, R] = {}

    def work() -> None:
        while True:
            try:
                position, item = waiting.get_nowait()
            except queue.Empty:
                return
            results[position] = function(item)

    for worker in [start_awaited(name, work) for _ in range(min(at_once, waiting.qsize()))]:
        worker.result()
    return [results[position] for position in sorted(results)]
