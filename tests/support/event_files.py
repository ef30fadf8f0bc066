"""Writes TensorBoard's records, with checksums of zero, which trainmon does not read."""

import struct


def _varint(number):
    data = b""
    while number >= 0x80:
        data, number = data + bytes([number & 0x7F | 0x80]), number >> 7
    return data + bytes([number])


def _field(key, data):
    return bytes([key]) + _varint(len(data)) + data


def _record(time, step, tag, content):
    value = _field(0x0A, _field(0x0A, tag.encode()) + content)
    event = struct.pack("<Bd", 0x09, time) + (b"\x10" + _varint(step) if step else b"")
    event += _field(0x2A, value)
    return struct.pack("<QI", len(event), 0) + event + bytes(4)


def scalar(time, step, tag, value):
    return _record(time, step, tag, struct.pack("<Bf", 0x15, value))


def image(time, step, size):
    return _record(time, step, "val/samples", _field(0x22, bytes(size)))
