"""Keeps a message's elements away from Protobuf, which would copy them many times."""

from collections.abc import Iterator, Sequence

Buffer = bytes | memoryview

_FIXED_WIDTHS = {1: 8, 5: 4}  # By wire type.
_VARINT, _DELIMITED = 0, 2


def _varint(number: int) -> bytes:
    encoded = bytearray()
    while number > 127:
        encoded.append(number & 127 | 128)
        number >>= 7
    return bytes([*encoded, number])


def _read_varint(data: memoryview, at: int) -> tuple[int, int]:
    number = shift = 0
    while data[at] > 127:
        number |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
    return number | data[at] << shift, at + 1


def field(number: int, parts: Sequence[Buffer]) -> list[Buffer]:
    """The pieces of a field of bytes, or of a message, to be joined once."""
    return [_varint(number << 3 | _DELIMITED) + _varint(sum(map(len, parts))), *parts]


def _fields(data: memoryview) -> Iterator[tuple[int, memoryview, memoryview]]:
    """Each one's number, all of it, and its payload."""
    end = 0
    while (start := end) < len(data):
        tag, payload = _read_varint(data, start)
        if tag & 7 == _DELIMITED:
            length, payload = _read_varint(data, payload)
            end = payload + length
        elif tag & 7 == _VARINT:
            end = _read_varint(data, payload)[1]
        else:
            end = payload + _FIXED_WIDTHS[tag & 7]
        yield tag >> 3, data[start:end], data[payload:end]


def split(message: Buffer, number: int) -> tuple[bytes, list[memoryview]]:
    """The message without a field, and a view of each payload of that."""
    rest, payloads = [], []
    for found, whole, payload in _fields(memoryview(message)):
        if found == number:
            payloads.append(payload)
        else:
            rest.append(whole)
    return b"".join(rest), payloads
