"""Load from `tensorctl load`, which checks every answer."""

import json
import subprocess

from harness import BIN


class Load:
    """Runs in the background until levels() has waited for it."""

    def __init__(self, address, *arguments, seconds=1, warmup=0.2):
        times = [f"--duration={seconds}s", f"--warmup={warmup}s"]
        command = [BIN / "tensorctl", "load", f"--server={address}", *times]
        self._timeout = 10 * seconds + 60
        self.process = subprocess.Popen(
            [*command, *arguments, "--max-error-rate=1", "--json=-"],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def running(self):
        return self.process.poll() is None

    def levels(self):
        try:
            report, errors = self.process.communicate(timeout=self._timeout)
        finally:
            self.process.kill()
        assert self.process.returncode == 0, errors
        return json.loads(report)["levels"]

    def level(self):
        (only,) = self.levels()
        return only
