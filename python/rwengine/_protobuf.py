"""Serialises a message of any size. Protobuf itself stops at 2 GiB, and our reader does not."""

from typing import Any

from google.protobuf.message import EncodeError, Message


def _varint(number: int) -> bytes:
    groups = [number >> shift & 127 for shift in range(0, max(number.bit_length(), 1), 7)]
    return bytes([*(group | 128 for group in groups[:-1]), groups[-1]])


def _field(number: int, pieces: list[bytes]) -> list[bytes]:
    return [_varint(number << 3 | 2) + _varint(sum(map(len, pieces))), *pieces]


def field_by_field(message: Any) -> list[bytes]:
    """The bytes of the message, with each message or string of bytes in it made on its own."""
    rest, large = type(message)(), []
    for field, value in message.ListFields():
        if isinstance(value, bytes):
            large += _field(field.number, [value])
        elif field.message_type:
            for item in [value] if isinstance(value, Message) else value:
                large += _field(field.number, pieces_of(item))
        elif isinstance(value, (str, int, float)):
            setattr(rest, field.name, value)
        else:
            getattr(rest, field.name).extend(value)
    return [rest.SerializeToString(), *large]


def pieces_of(message: Any) -> list[bytes]:
    try:
        return [message.SerializeToString()]
    except (EncodeError, ValueError):  # each of protobuf's implementations has its own
        return field_by_field(message)
