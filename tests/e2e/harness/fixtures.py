"""The fixtures that every folder of tests has."""

import subprocess

import pytest

from harness import BIN
from harness.server import Server


@pytest.fixture(scope="session")
def server():
    """A server with default flags and no models, shared by all tests."""
    running = Server()
    yield running
    running.finish()


def _starter():
    started = []

    def start(*flags, **options):
        started.append(Server(*flags, **options))
        return started[-1]

    yield start
    try:
        while started:
            started.pop().finish()
    finally:
        for running in started:
            running.close()


@pytest.fixture
def start_server():
    """Starts servers that must be idle, and stop cleanly, when the test ends."""
    yield from _starter()


@pytest.fixture(scope="module")
def start_module_server():
    """The same, for servers that the tests of one file share."""
    yield from _starter()


@pytest.fixture(scope="session")
def tensorctl():
    """Runs tensorctl, and returns the finished process with its output as text."""

    def run(*arguments, **options):
        options = {"text": True, "timeout": 120, **options}
        command = [BIN / "tensorctl", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, **options)

    return run
