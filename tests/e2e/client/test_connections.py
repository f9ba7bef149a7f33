"""How the C++ client, through tensorctl, reaches servers or says why it cannot."""

import socket

import pytest
from harness.certificates import Authority

CALL = ["reduce", "[1,2]", "--kind=sum", "--json"]


def test_an_absent_server(cli):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        for command in [CALL, ["health"], ["models"], ["load", "[1]", "transpose"]]:
            assert cli.at(address).error(*command) == (
                f"tensorctl: cannot reach a server at {address}: Connection refused"
            )
    assert "No such file" in cli.at(f"unix:{cli.folder}/gone").error("health")


def test_a_silent_server(cli):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        cli = cli.at(f"127.0.0.1:{silent.getsockname()[1]}")
        assert cli.address in cli.error("health", "--timeout=200ms")
        assert "cannot reach a server" in cli.error("health")


def test_a_unix_socket(cli, start_server):
    address = f"unix:{cli.folder}/s"
    start_server(f"--listen={address}")
    assert cli.json(*CALL, f"--server={address}") == 3


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


def serve_tls(start_server, authority, *flags):
    certificate, key = authority.issue("tensord.test")
    return start_server(f"--tls-cert={certificate}", f"--tls-key={key}", *flags).address


def trust(authority, name="tensord.test"):
    return [f"--tls-ca={authority.certificate}", f"--tls-server-name={name}"]


def identity(authority, name):
    certificate, key = authority.issue(name)
    return [f"--tls-cert={certificate}", f"--tls-key={key}"]


def test_tls(cli, start_server, authority):
    secure = cli.at(serve_tls(start_server, authority))
    assert secure.json(*CALL, *trust(authority)) == 3
    stranger = Authority(cli.folder, "stranger")
    assert "certificate" in secure.error(*CALL, *trust(stranger))
    assert "other.test" in secure.error(*CALL, *trust(authority, "other.test"))
    assert "TLS" in secure.error(*CALL)
    assert "TLS" in cli.error(*CALL, *trust(authority))


def test_mutual_tls(cli, start_server, authority):
    flag = f"--tls-client-ca={authority.certificate}"
    cli = cli.at(serve_tls(start_server, authority, flag))
    call = [*CALL, *trust(authority)]
    assert cli.json(*call, *identity(authority, "known")) == 3
    stranger = Authority(cli.folder, "stranger")
    assert "certificate" in cli.error(*call, *identity(stranger, "unknown"))
    assert "certificate" in cli.error(*call)
    mismatched = ["--tls-cert=known.pem", "--tls-key=unknown.key"]
    assert "unknown.key" in cli.error(*call, *mismatched)


def test_tokens(cli, start_server):
    (cli.folder / "right").write_bytes(b"\xef\xbb\xbf# Ours.\r\nopen-sesame-0123\r\n")
    (cli.folder / "wrong").write_text("open-barley-0123\n")
    cli = cli.at(start_server(f"--token-file={cli.folder / 'right'}").address)
    assert cli.json(*CALL, "--token-file=right") == 3
    load = ["load", "[1]", "transpose", "--duration=100ms", "--warmup=0s"]
    cli.run(*load, "--mode=stream", "--token-file=right")
    assert "token" in cli.error(*CALL)
    line = cli.error(*CALL, "--token-file=wrong")
    assert "token" in line and "barley" not in line
