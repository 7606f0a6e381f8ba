"""Finds functions in a tree's files, by Salt's rules for naming them."""

import functools
import os
import sys
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from types import FunctionType, ModuleType
from typing import Any, Callable, Dict, List, NamedTuple, Optional, Set

from zester_worker import data, faults, logs
from zester_worker.channel import ask

Function = Callable[..., Any]
_NOT_CALLED = ("mod_aggregate", "mod_beacon")


class File(NamedTuple):
    stem: str
    path: str
    # The package of an installed extension. A tree's file has none.
    package: Optional[str] = None


class Loader:
    """The files of one kind, each imported at the first need."""

    def __init__(self, kind: str, files: List[File], dunders: Dict[str, Any]) -> None:
        self.kind = kind
        self.files = files
        self.functions: Dict[str, Function] = {}
        self.modules: Dict[str, Any] = {}
        # By the name of a file, and by the name that it would have taken.
        self.broken: Dict[str, str] = {}
        self.declined: Dict[str, str] = {}
        self.import_errors: List[Dict[str, Any]] = []
        self.dunders = dunders
        self._tried: Set[str] = set()

    def find(self, name: str, only_namesake: bool = False) -> Optional[Function]:
        if name not in self.functions:
            module = name.partition(".")[0]
            for file in self.files:
                if file.stem == module and not file.package:
                    self._load(file)
            for file in [] if only_namesake else self._likeliest_first(module):
                if name in self.functions:
                    break
                self._load(file)
        return self.functions.get(name)

    def _likeliest_first(self, module: str) -> List[File]:
        return sorted(self.files, key=lambda file: (bool(file.package), module not in file.stem))

    def load_all(self) -> Dict[str, Function]:
        for file in self.files:
            self._load(file)
        return self.functions

    def set_globals(self, variables: Dict[str, Any]) -> None:
        self.dunders.update(variables)
        for module in self.modules.values():
            vars(module).update(variables)

    def why_not(self, name: str) -> Optional[str]:
        module = name.partition(".")[0]
        return self.broken.get(module) or self.declined.get(module)

    def _load(self, file: File) -> None:
        if file.path in self._tried:
            return
        self._tried.add(file.path)
        try:
            module = self._import(file)
            names = self._names(file, module)
        except BaseException as error:
            self.broken[file.stem] = f"{file.path} does not import: {faults.sentence(error)}"
            if not file.package:
                self.import_errors.append(dict(faults.describe(error), path=file.path))
                ask("warn", message=self.broken[file.stem])
            return
        aliases = getattr(module, "__func_alias__", {})
        for attribute, function in list(vars(module).items()):
            is_own = isinstance(function, FunctionType) and function.__module__ == module.__name__
            if attribute.startswith("_") or not (is_own or isinstance(function, functools.partial)):
                continue
            if attribute in _NOT_CALLED and names and not file.package:
                ask("warn", message=f"{file.path}: {attribute} is not supported, and is never called")
            for name in names:
                qualified = f"{name}.{aliases.get(attribute, attribute)}"
                self.functions.setdefault(qualified, function)
                self.modules.setdefault(qualified, module)

    def _import(self, file: File) -> ModuleType:
        name = f"{file.package or 'zester_loaded.' + self.kind}.{file.stem}"
        spec = spec_from_file_location(name, file.path, loader=_SourceOnly(name, file.path))
        if not (spec and spec.loader):
            raise ImportError(file.path)
        module = sys.modules[name] = module_from_spec(spec)
        vars(module).update(self.dunders)
        # Last, so that a file named json.py does not hide the standard library's.
        siblings = [] if file.package else [os.path.dirname(file.path)]
        sys.path.extend(siblings)
        try:
            spec.loader.exec_module(module)
        finally:
            sys.path[:] = [entry for entry in sys.path if not any(entry is folder for folder in siblings)]
        logs.attach()
        # Files define stand-ins for these, to please a linter.
        vars(module).update(self.dunders)
        return module

    def _names(self, file: File, module: ModuleType) -> List[str]:
        if "__init__" in vars(module):
            vars(module)["__init__"](data.opts)
        verdict = module.__virtual__() if hasattr(module, "__virtual__") else True
        verdict, reason = (*verdict, None)[:2] if isinstance(verdict, tuple) else (verdict, None)
        wanted = getattr(module, "__virtualname__", file.stem)
        if not verdict:
            refusal = f"The __virtual__ of {file.path} declined" + (f": {reason}" if reason else "")
            self.declined[file.stem] = self.declined[wanted] = refusal
            return []
        if not isinstance(verdict, str):
            verdict = wanted if hasattr(module, "__virtual__") else file.stem
        return [verdict, *getattr(module, "__virtual_aliases__", ())]


class _SourceOnly(SourceFileLoader):
    """Bytecode beside a file may be older than an edit made within the same second."""

    def get_code(self, fullname: str) -> Any:
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)
