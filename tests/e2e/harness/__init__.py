"""What the end-to-end tests share."""

import os
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
DATA = ROOT / "tests/data"
EXAMPLES = ROOT / "examples/models"
BIN = Path(os.environ.get("TEST_BIN", ROOT / "build/bin"))


def wait_for(condition, what, timeout=30):
    """Polls until `condition()` is true, and returns what it gave."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result
