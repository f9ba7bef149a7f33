"""The image's listeners, with and without IPv6."""

import subprocess

import pytest
import tensord
from harness import image
from harness.server import HTTP

# Loaded before the C library, this does what a kernel without IPv6 does.
NO_IPV6 = """
#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

int socket(int family, int type, int protocol) {
  if (family != AF_INET6) return syscall(SYS_socket, family, type, protocol);
  errno = EAFNOSUPPORT;
  return -1;
}
"""


@pytest.fixture
def start_as_the_image(start_server):
    variables = dict(pair.split("=") for pair in image.configuration()["Env"])
    grpc, http = (
        variables[name].rpartition(":")[0]
        for name in ("TENSORD_LISTEN", "TENSORD_METRICS_LISTEN")
    )

    def start(**env):
        server = start_server(
            f"--listen={grpc}:0", f"--metrics-listen={http}:0", env=env
        )
        ports = [a.rpartition(":")[2] for a in (server.address, server.http_address)]
        server.http_address = f"127.0.0.1:{ports[1]}"
        return ports

    return start


def assert_ready(host, grpc_port, http_port):
    with tensord.Client(f"{host}:{grpc_port}") as client:
        assert client.is_ready()
    with HTTP.open(f"http://{host}:{http_port}/readyz", timeout=10) as response:
        assert response.status == 200


@pytest.mark.parametrize("host", ["127.0.0.1", "[::1]"])
def test_it_answers_in_both_families(start_as_the_image, host):
    assert_ready(host, *start_as_the_image())


def test_it_starts_on_a_kernel_without_ipv6(start_as_the_image, tmp_path):
    library = tmp_path / "no_ipv6.so"
    command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", library]
    subprocess.run(command, input=NO_IPV6, text=True, check=True)
    assert_ready("127.0.0.1", *start_as_the_image(LD_PRELOAD=str(library)))
