import threading
from contextlib import contextmanager


@contextmanager
def worker_threads(count, work):
    """Runs `work(stop, number)` in each thread. On the way out it sets `stop` and waits for them."""
    stop = threading.Event()
    threads = [threading.Thread(target=work, args=(stop, number)) for number in range(count)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()
