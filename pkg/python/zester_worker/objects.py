"""Objects that stay here while a template uses them, and what it can do to them."""

import itertools
import operator
import os
from typing import Any, Callable, Dict, List

from zester_worker import faults

MAX_ITEMS = 1_000_000

_held: Dict[str, Any] = {}


def _unless_it_fails(question: Callable[[Any], Any], value: Any, default: Any) -> Any:
    try:
        return question(value)
    except Exception:
        return default


def hold(value: Any) -> Dict[str, Any]:
    """The pid keeps a handle from meaning another object in a later worker."""
    handle = f"{os.getpid()}:{id(value)}"
    _held[handle] = value
    return {
        "handle": handle,
        "str": str(value),
        "repr": repr(value),
        "bool": _unless_it_fails(bool, value, True),
        "len": _unless_it_fails(len, value, None),
        "iterable": hasattr(value, "__iter__"),
        "callable": callable(value),
    }


def find(handle: str) -> Any:
    """A missing one fails only when it is used, since this runs while a request is still being read."""
    from zester_worker.values import Undefined

    return _held[handle] if handle in _held else Undefined("the Python worker that held this object has ended")


def among(arguments: List[Any]) -> List[Any]:
    """The held objects that a call was given, or was a method of."""
    candidates = [*arguments, *(getattr(value, "__self__", None) for value in arguments if _is_held(value))]
    return [value for value in candidates if _is_held(value)]


def _is_held(value: Any) -> bool:
    return f"{os.getpid()}:{id(value)}" in _held


def _getattr(owner: Any, name: str) -> List[Any]:
    """As in Salt's sandbox, a template gets at nothing private, and at no frame or code."""
    is_internal = type(owner).__module__ == "builtins" and name.startswith(("gi_", "cr_", "ag_", "f_", "tb_"))
    if name.startswith("_") or is_internal:
        return []
    try:
        return [getattr(owner, name)]
    except AttributeError:
        return []


def _getitem(owner: Any, key: Any) -> List[Any]:
    try:
        return [owner[key]]
    except (TypeError, LookupError):
        return []


def _list(value: Any) -> List[Any]:
    items = list(itertools.islice(value, MAX_ITEMS + 1))
    if len(items) > MAX_ITEMS:
        raise faults.Refusal(f"an object of type {type(value).__name__} has more than {MAX_ITEMS} items")
    return items


OPERATIONS: Dict[str, Callable[..., Any]] = {
    "getattr": _getattr,
    "getitem": _getitem,
    "list": _list,
    "call": lambda *args, **kwargs: args[0](*args[1:], **kwargs),
    "in": lambda item, container: item in container,
    "==": operator.eq,
    "<": operator.lt,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
}
