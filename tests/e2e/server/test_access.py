"""TLS and bearer tokens."""

import shutil
import ssl

import grpc
import numpy as np
import pytest
from harness import wait_for
from harness.certificates import Authority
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
