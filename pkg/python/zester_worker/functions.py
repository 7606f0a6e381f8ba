"""`__salt__`, `__states__` and `__utils__`, and the loaders behind them."""

import importlib
import os
import sys
from typing import Any, Dict, Iterator, List, Mapping, Optional

from zester_worker import data, faults
from zester_worker.channel import ask
from zester_worker.loader import File, Function, Loader

# Extensions reach it as sys.modules[__salt__["test.ping"].__module__].__context__.
__context__: Dict[Any, Any] = {}
loaders: Dict[str, Loader] = {}


def copy_back(original: Any, changed: Any) -> None:
    if isinstance(original, list):
        original[:] = changed
    elif isinstance(original, dict):
        original.clear()
        original.update(changed)


def built_in(name: str) -> Function:
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            answer = ask("call", name=name, args=list(args), kwargs=kwargs)
        finally:
            data.outdate()
        for key, changed in answer["changed"]:
            copy_back(args[key] if isinstance(key, int) else kwargs[key], changed)
        if answer["retcode"] or name.startswith("cmd."):
            __context__["retcode"] = answer["retcode"]
        return answer["value"]

    call.__name__ = name.partition(".")[2]
    return call


def _built_in_state(function: str) -> Function:
    def run(name: Any, **kwargs: Any) -> Any:
        test = kwargs.pop("test", None) or data.opts.edits.get("test")
        try:
            return ask("state", function=function, name=name, kwargs=kwargs, test=bool(test))
        finally:
            data.outdate()

    run.__name__ = run.__qualname__ = function
    return run


class Functions(Mapping[str, Function]):
    """Only the tree's own functions of one kind."""

    def __init__(self, kind: str) -> None:
        self._kind = kind

    def _find(self, name: str) -> Optional[Function]:
        return loaders[self._kind].find(name)

    def _names(self) -> List[str]:
        return list(loaders[self._kind].load_all())

    def __getitem__(self, name: str) -> Function:
        function = self._find(name) if isinstance(name, str) and "." in name else None
        if function is None:
            raise KeyError(name)
        return function

    def __getattr__(self, module: str) -> "_Module":
        if module.startswith("_"):
            raise AttributeError(module)
        return _Module(self, module)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names())

    def __len__(self) -> int:
        return len(self._names())

    def __bool__(self) -> bool:
        return True


class _Module:
    """`__salt__.cmd`, for `__salt__.cmd.run(...)`."""

    def __init__(self, functions: Functions, name: str) -> None:
        self.__functions, self.__name = functions, name

    def __getattr__(self, function: str) -> Function:
        try:
            return self.__functions[f"{self.__name}.{function}"]
        except KeyError as error:
            raise AttributeError(*error.args) from None


class WithBuiltIns(Functions):
    """zester says whose a name is. Python then calls Python directly, so any object can pass between them."""

    def __init__(self, kind: str) -> None:
        super().__init__(kind)
        self._found: Dict[str, Function] = {}

    def _find(self, name: str) -> Optional[Function]:
        if name not in self._found:
            provider = ask("provider", kind=self._kind, name=name)
            if provider == "zester":
                self._found[name] = built_in(name) if self._kind == "modules" else _built_in_state(name)
            elif provider == "python":
                return super()._find(name)
        return self._found.get(name)

    def _names(self) -> List[str]:
        return list(ask("names", kind=self._kind))

    def forget(self) -> None:
        self._found.clear()


class Runners(Functions):
    """A runner's `__salt__`: the tree's other runners, and then the built-in ones."""

    def _find(self, name: str) -> Optional[Function]:
        if name == "salt.cmd":
            return lambda fun, *args, **kwargs: salt[fun](*args, **kwargs)
        own = super()._find(name)
        if own or name not in built_in("sys.list_runner_functions")():
            return own
        return lambda *args, **kwargs: built_in("saltutil.runner")(name, arg=args, kwarg=kwargs)


salt = WithBuiltIns("modules")
states = WithBuiltIns("states")
utils = Functions("utils")
_folders: List[str] = []
_utils_folders: List[str] = []


def dunders(kind: str) -> Dict[str, Any]:
    common = {
        "__salt__": Runners("runners") if kind == "runners" else salt,
        "__utils__": utils,
        "__opts__": data.opts,
        "__grains__": data.grains,
        # Grains come before the pillar.
        "__pillar__": {} if kind == "grains" else data.pillar,
        "__context__": __context__,
        "__proxy__": {},
    }
    return dict(common, __states__=states) if kind == "states" else common


def _extension_files(kind: str) -> List[File]:
    """The modules of the packages below `saltext`."""
    try:
        roots = list(importlib.import_module("saltext").__path__)
    except ImportError:
        return []
    files = []
    for root in roots:
        for package in sorted(os.listdir(root)):
            folder = os.path.join(root, package, kind)
            for name in sorted(os.listdir(folder)) if os.path.isdir(folder) else []:
                if name.endswith(".py") and not name.startswith("_"):
                    files.append(File(name[:-3], os.path.join(folder, name), f"saltext.{package}.{kind}"))
    return files


def configure(kinds: Dict[str, Dict[str, Any]], with_extensions: bool) -> None:
    """Forgets every file that was loaded. `__context__` stays."""
    for name, module in list(sys.modules.items()):
        if (getattr(module, "__dict__", {}).get("__file__") or "").startswith(tuple(_folders)):
            del sys.modules[name]
    if loaders and "site" in sys.modules:
        # A package may have brought the first folder of libraries, or a .pth file.
        site = sys.modules["site"]
        for folder in filter(os.path.isdir, site.getsitepackages()):
            site.addsitedir(folder)
    importlib.invalidate_caches()
    _folders[:] = [os.path.join(folder, "") for kind in kinds.values() for folder in kind["folders"]]
    faults.own_places.extend(folder for folder in _folders if folder not in faults.own_places)
    sys.path[:] = [entry for entry in sys.path if entry not in _utils_folders] + kinds["utils"]["folders"]
    _utils_folders[:] = kinds["utils"]["folders"]
    for kind, found in kinds.items():
        files = [File(*file) for file in found["files"]]
        if with_extensions and kind != "grains":
            files += _extension_files(kind)
        loaders[kind] = Loader(kind, files, dunders(kind))
    salt.forget()
    states.forget()
