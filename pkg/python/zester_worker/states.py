"""Calls a state function as Salt does."""

import inspect
import os
from typing import Any, Dict, List, Optional, Set

from zester_worker.faults import Refusal
from zester_worker.functions import loaders
from zester_worker.loader import Function

_initialised: Set[str] = set()


def _find(function: str) -> Function:
    found = loaders["states"].find(function)
    if found is None:
        raise Refusal(f"State '{function}' is no longer available")
    return found


def _bind(function: Function, arguments: Dict[str, Any], spare: Dict[str, Any]) -> Dict[str, Any]:
    """A function gets one of the `spare` arguments, which are the runner's, only if it names it."""
    parameters = inspect.signature(function).parameters.values()
    named = [it for it in parameters if it.kind in (it.POSITIONAL_OR_KEYWORD, it.KEYWORD_ONLY)]
    names = [it.name for it in named]
    is_open = any(it.kind == it.VAR_KEYWORD for it in parameters)
    bound = {name: value for name, value in spare.items() if name in names}
    bound.update((name, value) for name, value in arguments.items() if is_open or name in names)
    return {
        "kwargs": bound,
        "names": names,
        "unknown": [name for name in arguments if name not in bound],
        "missing": [it.name for it in named if it.default is it.empty and it.name not in bound],
    }


def check(function: str, arguments: Dict[str, Any], spare: Dict[str, Any]) -> Dict[str, List[str]]:
    binding = _bind(_find(function), arguments, spare)
    return {key: binding[key] for key in ("names", "unknown", "missing")}


def run(
    function: str, arguments: Dict[str, Any], spare: Dict[str, Any], low: Dict[str, Any], umask: int, react: bool
) -> Optional[List[Any]]:
    """The state's return in a list, or None if it has no `mod_watch` to react with."""
    called = _find(function)
    module = loaders["states"].modules[function]
    if react:
        if not hasattr(module, "mod_watch"):
            return None
        called, arguments = module.mod_watch, dict(arguments, sfun=low["fun"])
    # Any state module may be reached through __states__.
    loaders["states"].set_globals({"__env__": low["__env__"], "__low__": low})
    earlier = os.umask(umask)
    try:
        if hasattr(module, "mod_init") and low["state"] not in _initialised and module.mod_init(low):
            _initialised.add(low["state"])
        return [called(**_bind(called, arguments, spare)["kwargs"])]
    finally:
        os.umask(earlier)
