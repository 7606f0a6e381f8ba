"""What zester may ask of the worker."""

import sys
from typing import Any, Callable, Dict, List, Optional

from zester_worker import data, faults, functions, library, logs, values
from zester_worker.channel import ask
from zester_worker.functions import loaders


def configure(kinds: Dict[str, Dict[str, Any]], salt: str) -> None:
    functions.configure(kinds, with_extensions=library.choose(salt))
    if "zester_worker.native" in sys.modules:
        sys.modules["zester_worker.native"].forget()


def find(kind: str, name: str, only_namesake: bool, from_salt: bool) -> Dict[str, Any]:
    loader = loaders[kind]
    if from_salt and loader.find(name) is None:
        if not library.choose("auto"):
            raise faults.Refusal(f"`salt_modules` needs Salt, and this worker of {sys.executable} has only the shim")
        from zester_worker import native

        native.adopt(loader, name)
    is_found = loader.find(name, only_namesake) is not None
    module = name.partition(".")[0]
    is_taken = module in loader.broken or any(known.startswith(module + ".") for known in loader.functions)
    return {"found": is_found, "module": is_taken, "reason": loader.why_not(name)}


def documentation(kind: str) -> Dict[str, str]:
    return {name: function.__doc__ or "" for name, function in loaders[kind].load_all().items()}


def import_errors(kind: str) -> List[Dict[str, Any]]:
    loaders[kind].load_all()
    return loaders[kind].import_errors


def call(kind: str, name: str, args: List[Any], kwargs: Dict[str, Any], for_template: bool) -> values.Encoded:
    # It is imported with the first object that a template gets.
    objects: Any = sys.modules.get("zester_worker.objects")
    function = (objects and for_template and objects.OPERATIONS.get(name)) or functions.Functions(kind)[name]
    given = [*enumerate(args), *kwargs.items()]
    before = [(key, value, values.encode(value, True)) for key, value in given if isinstance(value, (list, dict))]
    functions.__context__.pop("retcode", None)
    value = function(*args, **kwargs)
    changed = [[key, now] for key, now, earlier in before if values.encode(now, True) != earlier]
    renewed = objects.among([value for _, value in given]) if objects and for_template else []
    answer = {"value": value, "changed": changed, "renewed": renewed, "retcode": functions.__context__.get("retcode")}
    return values.Encoded(values.encode(answer, for_template))


def grains() -> List[Dict[Any, Any]]:
    found: List[Dict[Any, Any]] = []
    for name, function in list(loaders["grains"].load_all().items()):
        code = getattr(getattr(function, "__wrapped__", function), "__code__", None)
        kwargs: Dict[str, Any] = {}
        if code and "grains" in code.co_varnames[: code.co_argcount]:
            kwargs["grains"] = data.grains.copy()
            for earlier in found:
                kwargs["grains"].update(earlier)
        try:
            returned = function(**kwargs)
            if isinstance(returned, dict):
                values.encode(returned)
                found.append(returned)
        except BaseException as error:
            ask("warn", message=f"The grain function {name} failed: {faults.sentence(error)}")
    return found


def _lazily(module: str, function: str) -> Callable[..., Any]:
    """A job pays for compiling only the modules that it uses."""

    def handle(**details: Any) -> Any:
        __import__(module)
        return getattr(sys.modules[module], function)(**details)

    return handle


_HANDLERS: Dict[str, Callable[..., Any]] = {
    "configure": configure,
    "find": find,
    "documentation": documentation,
    "import_errors": import_errors,
    "call": call,
    "grains": grains,
    "check_state": _lazily("zester_worker.states", "check"),
    "state": _lazily("zester_worker.states", "run"),
    "render": _lazily("zester_worker.rendering", "render"),
}


def handle(operation: str, details: Dict[str, Any]) -> Optional[Any]:
    # One state's `__opts__["test"] = False` must not reach the next.
    outer_edits, data.opts.edits = data.opts.edits, {}
    data.outdate()
    logs.attach()
    try:
        return _HANDLERS[operation](**details)
    finally:
        data.opts.edits = outer_edits
        data.outdate()
