"""Clients that call for the length of a `with` block, and must lose no call."""

import collections
import contextlib
import json
import signal
import threading

from harness.load import Load


@contextlib.contextmanager
def calling(call, name):
    """Repeats `call` on another thread."""
    outcomes = collections.Counter()
    over = threading.Event()

    def repeat():
        while not over.wait(0.01):
            try:
                call()
                outcomes["OK"] += 1
            except Exception as error:
                outcomes[str(error)] += 1

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()
        print(f"{name}: {dict(outcomes)}")
    assert set(outcomes) == {"OK"}, f"{name} lost calls"


@contextlib.contextmanager
def loading(address, *arguments):
    """The C++ client, in `tensorctl load`, with the retries of the library."""
    load = Load(address, *arguments, "--rate=40", "--attempts=5", seconds=900, warmup=0)
    with load.process:
        try:
            yield
            load.process.send_signal(signal.SIGINT)
            report, errors = load.process.communicate(timeout=120)
        finally:
            load.process.kill()
    assert report, errors
    (level,) = json.loads(report)["levels"]
    outcomes = {"OK": level["succeeded"]} | level["errors"]
    print(f"the C++ client: {outcomes}")
    assert level["succeeded"] == level["requests"] > 0, "the C++ client lost calls"
