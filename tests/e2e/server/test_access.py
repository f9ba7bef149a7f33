"""TLS and bearer tokens."""

import shutil
import socket
import ssl

import grpc
import numpy as np
import pytest
from harness import wait_for
from harness.certificates import Authority
from harness.http2 import SETTINGS
from harness.native import TRANSPOSE, Stub, describe, failure, request

AS_LOCALHOST = ("grpc.ssl_target_name_override", "localhost")
SMALL = request(np.zeros(4, np.float32), TRANSPOSE)


def secure(server, authority, identity=()):
    files = [authority.certificate, *reversed(identity)]
    credentials = grpc.ssl_channel_credentials(*(file.read_bytes() for file in files))
    return Stub(server.connect(AS_LOCALHOST, credentials=credentials))


def tls_flags(certificate, key):
    return [f"--tls-cert={certificate}", f"--tls-key={key}"]


def test_tls_shuts_out_plain_clients(start_server, tmp_path):
    authority = Authority(tmp_path)
    server = start_server(*tls_flags(*authority.issue("localhost")))
    secure(server, authority).check()
    assert failure(server.stub.check).startswith("UNAVAILABLE")


def test_mutual_tls_wants_a_certificate_from_its_authority(start_server, tmp_path):
    ours, theirs = Authority(tmp_path), Authority(tmp_path, "other")
    flags = tls_flags(*ours.issue("localhost"))
    server = start_server(*flags, f"--tls-client-ca={ours.certificate}")
    secure(server, ours, ours.issue("friend")).check()
    for identity in (), theirs.issue("stranger"):
        assert failure(secure(server, ours, identity).check).startswith("UNAVAILABLE")


def test_a_failed_handshake_is_logged_with_its_reason(start_server, tmp_path):
    ours, theirs = Authority(tmp_path), Authority(tmp_path, "other")
    flags = tls_flags(*ours.issue("localhost"))
    server = start_server(*flags, f"--tls-client-ca={ours.certificate}")
    failure(secure(server, ours, theirs.issue("stranger")).check)
    server.wait_for_log("a handshake failed: TLS: certificate verify failed: .*issuer")


def test_a_handshake_that_never_ends_gives_up_its_place(start_server, tmp_path):
    authority = Authority(tmp_path)
    flags = tls_flags(*authority.issue("localhost"))
    server = start_server(*flags, "--max-connections=1")
    with socket.create_connection(server.address.split(":"), timeout=30) as silent:
        assert silent.recv(1) == b""
        wait_for(
            lambda: not secure(server, authority).Run.future(SMALL).exception(), "room"
        )


def test_certificates_rotate_without_a_restart(start_server, tmp_path):
    old, new = Authority(tmp_path, "old"), Authority(tmp_path, "new")
    server = start_server(*tls_flags(*old.issue("localhost")))
    connected = secure(server, old)
    connected.check()
    new.issue("localhost")
    wait_for(
        lambda: not secure(server, new).Run.future(SMALL).exception(), "the new one"
    )
    connected.check()


@pytest.mark.parametrize(
    "name, fault",
    [
        ("localhost.pem", "empty"),
        ("localhost.pem", "half"),
        ("localhost.pem", "another's"),
        ("localhost.key", "empty"),
        ("localhost.key", "junk"),
        ("localhost.key", "missing"),
        ("clients.pem", "empty"),
        ("clients.pem", "junk"),
    ],
)
def test_a_tls_file_that_goes_bad_changes_nothing(start_server, tmp_path, name, fault):
    authority = Authority(tmp_path)
    friend = authority.issue("friend")
    clients = shutil.copy(authority.certificate, tmp_path / "clients.pem")
    flags = tls_flags(*authority.issue("localhost"))
    server = start_server(*flags, f"--tls-client-ca={clients}")
    file = tmp_path / name
    contents = {
        "empty": b"",
        "half": file.read_bytes()[:300],
        "junk": b"junk",
        "another's": friend[0].read_bytes(),
    }
    if fault == "missing":
        file.unlink()
    else:
        file.write_bytes(contents[fault])
    server.wait_for_log("keeping the previous certificates")
    secure(server, authority, friend).check()


def test_the_clients_authority_may_be_an_intermediate_one(start_server, tmp_path):
    root = Authority(tmp_path)
    team = Authority(tmp_path, "team", parent=root)
    flags = tls_flags(*root.issue("localhost"))
    server = start_server(*flags, f"--tls-client-ca={team.certificate}")
    secure(server, root, team.issue("friend")).check()
    outsider = secure(server, root, root.issue("outsider"))
    assert failure(outsider.check).startswith("UNAVAILABLE")


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_tls_session_speaks_http2_and_resumes(start_server, tmp_path, version):
    authority = Authority(tmp_path)
    flags = tls_flags(*authority.issue("localhost"))
    server = start_server(*flags, f"--tls-client-ca={authority.certificate}")
    context = ssl.create_default_context(cafile=authority.certificate)
    context.verify_flags = ssl.VERIFY_DEFAULT
    context.minimum_version = context.maximum_version = version
    context.load_cert_chain(*authority.issue("friend"))
    context.set_alpn_protocols(["http/1.1", "h2"])
    session = None
    for resumed in False, True:
        with context.wrap_socket(
            socket.create_connection(server.address.split(":"), timeout=20),
            server_hostname="localhost",
            session=session,
        ) as connection:
            assert connection.recv(9)[3] == SETTINGS
            assert connection.selected_alpn_protocol() == "h2"
            assert connection.session_reused == resumed
            session = connection.session


@pytest.mark.parametrize("fault", ["missing", "another's", "not PEM"])
def test_an_unusable_key_stops_the_start(start_server, tmp_path, fault):
    authority = Authority(tmp_path)
    certificate, key = authority.issue("localhost")
    key.unlink()
    if fault == "another's":
        shutil.copy(authority.issue("other")[1], key)
    elif fault == "not PEM":
        key.write_bytes(ssl.PEM_cert_to_DER_cert(certificate.read_text()))
    server = start_server(*tls_flags(certificate, key), wait=False)
    assert server.process.wait(20) == 1
    assert f"--tls-key={key}" in server.log


def bearer(token):
    return [("authorization", f"Bearer {token}")]


@pytest.fixture
def tokens(tmp_path):
    file = tmp_path / "tokens"
    file.write_bytes(b"\xef\xbb\xbfsecret-one\r\n# a comment\r\n\r\n  secret-two ")
    return file


def test_every_call_but_health_needs_a_token(start_server, tokens):
    server = start_server(f"--token-file={tokens}")
    channel = server.connect()
    protos = ["tensord/v1/tensord.proto", "inference/inference.proto"]
    allowed = set()
    for file in map(describe, [*protos, "grpc/reflection/v1/reflection.proto"]):
        for method in file.service[0].method:
            call = channel.unary_unary(
                f"/{file.package}.{file.service[0].name}/{method.name}"
            )
            if call.future(b"").code() != grpc.StatusCode.UNAUTHENTICATED:
                allowed.add(method.name)
    assert allowed == {"ServerLive", "ServerReady"}
    assert channel.unary_unary("/grpc.health.v1.Health/Check")(b"") == b"\x08\x01"


def test_only_a_whole_token_passes_and_none_is_logged(start_server, tokens):
    server = start_server(f"--token-file={tokens}")
    for token in "secret-one", "secret-two":
        server.stub.check(metadata=bearer(token))
    for token in "secret-on", "secret-one1", "", "# a comment":
        error = failure(server.stub.check, metadata=bearer(token))
        assert error.startswith("UNAUTHENTICATED") and "secret" not in error
    assert "secret" not in server.log + server.get("/metrics")[1]


def test_tokens_rotate_and_a_bad_file_changes_nothing(start_server, tokens):
    server = start_server(f"--token-file={tokens}")
    tokens.write_text("")
    server.wait_for_log("keeping the previous tokens")
    server.stub.check(metadata=bearer("secret-one"))
    tokens.write_text("secret-three\n")
    call = server.stub.Run.future
    wait_for(lambda: not call(SMALL, metadata=bearer("secret-three")).exception(), "it")
    assert call(SMALL, metadata=bearer("secret-one")).code().name == "UNAUTHENTICATED"


@pytest.mark.parametrize("guarded", [False, True])
def test_listening_widely_without_authentication_warns(start_server, tokens, guarded):
    server = start_server("--listen=0.0.0.0:0", *[f"--token-file={tokens}"] * guarded)
    assert ("anyone who can reach" in server.log) != guarded
