"""Decides what `import salt` gives: Salt's own library, or the shim. A worker never mixes the two."""

import sys
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Optional

from zester_worker.faults import Refusal

_is_installed: Optional[bool] = None


class _ShimFinder:
    def find_spec(self, name: str, path: object = None, target: object = None) -> Optional[ModuleSpec]:
        if name.partition(".")[0] != "salt":
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        from zester_worker import shim

        return shim.module(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        """`create_module` has filled it."""


def choose(setting: str) -> bool:
    """Whether it is Salt's own."""
    global _is_installed
    if _is_installed is None:
        # A folder that merely has the name, as /srv/salt does, has no file of its own.
        spec = None if setting == "shim" else find_spec("salt")
        is_found = bool(spec and spec.has_location)
        if setting == "installed" and not is_found:
            raise Refusal(f"`python_salt` is `installed`, but {sys.executable} has no Salt")
        if not is_found:
            sys.meta_path.insert(0, _ShimFinder())
        _is_installed = is_found
    return _is_installed
