"""Python's values as JSON. What JSON lacks travels as {TAG: [kind, content]}."""

import binascii
import sys
from collections.abc import Mapping, MappingView
from typing import Any, Dict

TAG = "__zester__"
MAX_DEPTH = 45
_PLAIN = (str, int, float, bool, type(None))


class Undefined:
    """A template's undefined value. As in Jinja it may be passed around, and any use of it is an error."""

    def __init__(self, why: str) -> None:
        self._why = why

    def _fail(self, *_: Any) -> Any:
        raise NameError(self._why)

    __bool__ = __eq__ = __ne__ = __hash__ = __len__ = __iter__ = __contains__ = _fail
    __str__ = __repr__ = __getitem__ = __getattr__ = __add__ = __radd__ = _fail


class Encoded:
    """What is in the form for JSON already."""

    def __init__(self, form: Any) -> None:
        self.form = form


def encode(value: Any, holds: bool = False, depth: int = 0) -> Any:
    """With `holds`, an object that JSON has no form for stays here, and a handle goes."""
    if type(value) is Encoded:
        return value.form
    if type(value) is Undefined:
        return {TAG: ["undefined", value._why]}
    if isinstance(value, _PLAIN):
        return value
    if depth > MAX_DEPTH:
        raise ValueError(f"data that nests more than {MAX_DEPTH} deep cannot be passed to zester")
    depth += 1
    if isinstance(value, Mapping):
        if TAG not in value and all(isinstance(key, str) for key in value):
            return {key: encode(item, holds, depth) for key, item in value.items()}
        return {TAG: ["dict", [[encode(key, holds, depth), encode(item, holds, depth)] for key, item in value.items()]]}
    if isinstance(value, (list, MappingView, range)):
        return [encode(item, holds, depth) for item in value]  # type: ignore[union-attr]
    if isinstance(value, tuple):
        return {TAG: ["tuple", [encode(item, holds, depth) for item in value]]}
    if isinstance(value, (set, frozenset)):
        # Python's own order differs from run to run.
        members = sorted(value, key=lambda item: (0, item) if isinstance(item, (int, float)) else (1, str(item)))
        return {TAG: ["set", [encode(item, holds, depth) for item in members]]}
    if isinstance(value, (bytes, bytearray)):
        return {TAG: ["bytes", binascii.b2a_base64(value, newline=False).decode()]}
    dates = sys.modules.get("datetime")
    if dates and isinstance(value, (dates.date, dates.time)):
        return str(value)
    if holds:
        from zester_worker import objects

        return {TAG: ["object", objects.hold(value)]}
    raise TypeError(f"an object of type {type(value).__name__} cannot be passed to zester")


def untag(mapping: Dict[str, Any]) -> Any:
    """The `object_hook` that decodes."""
    if TAG not in mapping:
        return mapping
    kind, content = mapping[TAG]
    if kind == "object":
        from zester_worker import objects

        return objects.find(content)
    makers: Dict[str, Any] = {
        "dict": dict,
        "tuple": tuple,
        "set": set,
        "undefined": Undefined,
        "bytes": binascii.a2b_base64,
    }
    return makers[kind](content)
