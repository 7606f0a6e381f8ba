"""The modules that `salt_modules` names. They run in Salt's own loader, with only `cp.*` going to zester."""

import functools
import inspect
from types import SimpleNamespace
from typing import Any, Dict, Optional

from zester_worker import data, functions, logs
from zester_worker.loader import Function, Loader

_FILE_FUNCTIONS = ("cache_dir", "cache_file", "get_file_str", "hash_file", "is_cached", "list_master", "stat_file")
# By whether they preview: Salt's modules do not all notice when `test` changes under them.
_loaders: Dict[bool, Dict[str, Any]] = {}


def _file_function(name: str) -> Function:
    call = functions.built_in(name)
    return lambda *args, use_etag=False, **kwargs: call(*args, **kwargs)


def _salts(kind: str) -> Any:
    test = bool(data.opts.get("test"))
    if test not in _loaders:
        import salt.config
        import salt.loader

        logs.attach()
        opts = dict(salt.config.DEFAULT_MINION_OPTS, **data.opts.value())
        opts.update(test=test, grains=data.grains.copy(), pillar=data.pillar.copy(), file_client="local")
        # The tree's own files are zester's to load.
        opts.update({name: [] for name in opts if name.endswith("_dirs")}, extension_modules="/nonexistent")
        utils = salt.loader.utils(opts)
        modules = salt.loader.minion_mods(opts, utils=utils, context=functions.__context__)
        for name in _FILE_FUNCTIONS:
            modules["cp." + name] = _file_function("cp." + name)
        serializers = salt.loader.serializers(opts)
        states = salt.loader.states(opts, modules, utils, serializers, context=functions.__context__)
        _loaders[test] = {"modules": modules, "states": states}
    return _loaders[test][kind]


def _wrap(loader: Loader, name: str) -> Optional[Function]:
    if name not in _salts(loader.kind):
        return None
    original = _salts(loader.kind)[name]

    @functools.wraps(original)
    def call(*args: Any, **kwargs: Any) -> Any:
        salts = _salts(loader.kind)
        if loader.kind == "states":
            running = {"__env__": "base", "__low__": {}, "__running__": {}, "__lowstate__": [], "__instance_id__": ""}
            salts.inject_globals = {key: loader.dunders.get(key, value) for key, value in running.items()}
        return salts[name](*args, **kwargs)

    call.__signature__ = inspect.signature(getattr(original, "func", original))  # type: ignore[attr-defined]
    return call


def adopt(loader: Loader, name: str) -> None:
    """Gives one of zester's loaders Salt's function of this name, if Salt has it."""
    module = name.partition(".")[0]
    function = _wrap(loader, name)
    if function is None:
        salts = _salts(loader.kind)
        if module in salts.missing_modules:
            loader.broken[module] = f"Salt's own module did not load: {salts.missing_fun_string(name)}"
        return
    hooks = {hook: _wrap(loader, f"{module}.{hook}") for hook in ("mod_init", "mod_watch")}
    loader.functions[name] = function
    loader.modules[name] = SimpleNamespace(**{hook: found for hook, found in hooks.items() if found})


def forget() -> None:
    _loaders.clear()
