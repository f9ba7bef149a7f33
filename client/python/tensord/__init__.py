"""The client of tensord: NumPy arrays in, NumPy arrays out.

>>> with tensord.Client("127.0.0.1:8001") as client:
...     client.reduce(tokens, "mean", axis=1)
"""

from tensord._async_client import AsyncClient
from tensord._client import Client
from tensord._codec import Stage
from tensord._connection import Tls
from tensord._errors import (
    DeadlineExceeded,
    Error,
    InvalidArgument,
    NotFound,
    ResourceExhausted,
    Unauthenticated,
    Unavailable,
)
from tensord._models import Label, Metadata, Model, Port
from tensord._steps import Pad, Pool, Reduce, Step, Transpose
from tensord._tensors import Quantized

__all__ = [
    "AsyncClient",
    "Client",
    "DeadlineExceeded",
    "Error",
    "InvalidArgument",
    "Label",
    "Metadata",
    "Model",
    "NotFound",
    "Pad",
    "Pool",
    "Port",
    "Quantized",
    "Reduce",
    "ResourceExhausted",
    "Stage",
    "Step",
    "Tls",
    "Transpose",
    "Unauthenticated",
    "Unavailable",
]
