"""The HTTP API, through the standard library and through tritonclient."""

import http.client
import json
import socket
from typing import NamedTuple

import numpy as np
import tritonclient.http as triton
from tritonclient.utils import np_to_triton_dtype

LISTEN = "--http-listen=127.0.0.1:0"


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        assert self.status == 200, self.body
        return json.loads(self.body)

    @property
    def error(self):
        """As "STATUS: message", in any of the APIs' shapes."""
        error = json.loads(self.body)["error"]
        return (
            f"{self.status}: {error['message'] if isinstance(error, dict) else error}"
        )


class Rest:
    """One connection, which is opened again when the server ends it."""

    def __init__(self, server, tls=None, **headers):
        kind = http.client.HTTPSConnection if tls else http.client.HTTPConnection
        options = {"context": tls} if tls else {}
        self.connection = kind(server.rest_address, timeout=120, **options)
        self._headers = headers

    def __del__(self):
        self.connection.close()

    def request(self, method, path, body=None, headers=None):
        if isinstance(body, dict):
            body = json.dumps(body).encode()
            headers = {"Content-Type": "application/json"} | (headers or {})
        self.connection.request(method, path, body, self._headers | (headers or {}))
        reply = self.connection.getresponse()
        return Reply(reply.status, reply.headers, reply.read())

    def get(self, path):
        return self.request("GET", path)

    def post(self, path, body=None, headers=None):
        return self.request("POST", path, body, headers)

    def infer(self, model, body, headers=None, query=""):
        return self.post(f"/v2/models/{model}/infer{query}", body, headers)

    def embed(self, model, texts, **fields):
        body = {"model": model, "input": texts, **fields}
        rows = self.post("/v1/embeddings", body).json["data"]
        return np.float32([row["embedding"] for row in rows])


def as_json(name, array, datatype=None):
    """An entry of a request's inputs."""
    array = np.asarray(array)
    datatype = datatype or np_to_triton_dtype(array.dtype)
    return {
        "name": name,
        "datatype": datatype,
        "shape": array.shape,
        "data": array.tolist(),
    }


def raw_socket(server, sent=b""):
    host, port = server.rest_address.split(":")
    connection = socket.create_connection((host, int(port)), timeout=30)
    connection.sendall(sent)
    return connection


def read_reply(connection):
    reply = http.client.HTTPResponse(connection)
    reply.begin()
    return Reply(reply.status, reply.headers, reply.read())


class HttpClient(triton.InferenceServerClient):
    def __init__(self, server, **options):
        super().__init__(server.rest_address, **options)

    def call(self, model, arrays, binary=True, **options):
        """The outputs by name."""
        inputs = []
        for name, array in arrays.items():
            datatype = np_to_triton_dtype(array.dtype)
            inputs.append(triton.InferInput(name, list(array.shape), datatype))
            inputs[-1].set_data_from_numpy(array, binary_data=binary)
        result = self.infer(model, inputs, **options)
        names = [output["name"] for output in result.get_response()["outputs"]]
        return {name: result.as_numpy(name) for name in names}
