"""The part of Salt's library that trees commonly import."""

import ipaddress
import json
import os
import sys
from collections import OrderedDict
from types import ModuleType
from typing import IO, Any, Callable, Dict, Iterable, List, Optional

from zester_worker import functions

_ADVICE = "is not in zester's shim of Salt: install Salt for the interpreter that the setting `python` names"


class SaltException(Exception):
    def __init__(self, message: Any = "", *details: Any, info: Any = None) -> None:
        super().__init__(message)
        self.message = self.strerror = str(message)
        self.info = info


def fopen(path: Any, mode: str = "r", *args: Any, **kwargs: Any) -> IO[Any]:
    if "b" not in mode and len(args) < 2:
        kwargs.setdefault("encoding", "utf-8")
    return open(path, mode, *args, **kwargs)


def mkstemp(*args: Any, close_fd: bool = True, **kwargs: Any) -> Any:
    import tempfile

    descriptor, path = tempfile.mkstemp(*args, **kwargs)
    if not close_fd:
        return descriptor, path
    os.close(descriptor)
    return path


def remove(path: str) -> None:
    try:
        os.remove(path)
    except FileNotFoundError:
        pass


def which(exe: Optional[str] = None) -> Optional[str]:
    import shutil

    system = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    return (shutil.which(exe) or shutil.which(exe, path=system)) if exe else None


def which_bin(exes: Iterable[str]) -> Optional[str]:
    return next(filter(None, map(which, exes)), None)


def needs_program(exe: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    import functools

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def checked(*args: Any, **kwargs: Any) -> Any:
            if not which(exe):
                raise _EXCEPTIONS["CommandNotFoundError"](f"{exe} is not installed")
            return function(*args, **kwargs)

        return checked

    return decorate


def to_str(text: Any, encoding: Optional[str] = None, errors: str = "strict") -> str:
    return text if isinstance(text, str) else str(text, encoding or "utf-8", errors)


def to_bytes(text: Any, encoding: Optional[str] = None, errors: str = "strict") -> bytes:
    return bytes(text) if isinstance(text, (bytes, bytearray)) else bytes(text, encoding or "utf-8", errors)


def dumps(data: Any, **options: Any) -> str:
    options.setdefault("ensure_ascii", False)
    return json.dumps(data, **options)


def dump(data: Any, file: IO[str], **options: Any) -> None:
    file.write(dumps(data, **options))


def in_subnet(cidr: str, addr: Any = None) -> bool:
    addresses: List[str] = [addr] if isinstance(addr, str) else addr
    if addresses is None:
        return bool(functions.built_in("network.in_subnet")(cidr))
    return any(ipaddress.ip_address(address) in ipaddress.ip_network(cidr) for address in addresses)


def mac2eui64(mac: str, prefix: Optional[str] = None) -> str:
    octets = bytearray.fromhex("".join(digit for digit in mac if digit not in ":.-"))
    # Salt sets the bit that the standard flips, and hosts have the addresses that it gave.
    octets[0] |= 2
    digits = (octets[:3] + b"\xff\xfe" + octets[3:]).hex()
    if prefix is None:
        return ":".join(digits[at : at + 4] for at in range(0, 16, 4))
    network = ipaddress.ip_network(prefix, strict=False)
    return f"{network[int(digits, 16)]}/{network.prefixlen}"


def _serializer(format: str) -> Dict[str, Any]:
    serialize, deserialize = functions.built_in("slsutil.serialize"), functions.built_in("slsutil.deserialize")
    return {
        "serialize": lambda data, **options: serialize(format, data, **options),
        "deserialize": lambda text: deserialize(format, text.read() if hasattr(text, "read") else text),
    }


class LocalClient:
    """For a runner: jobs on the minions."""

    def __init__(self, *config: Any, **options: Any) -> None:
        pass

    def __enter__(self) -> "LocalClient":
        return self

    def __exit__(self, *exception: Any) -> None:
        pass

    def cmd(self, tgt: Any, fun: str, arg: Any = (), timeout: Any = None, tgt_type: str = "glob", **more: Any) -> Any:
        is_full = more.pop("full_return", False)
        answers = functions.built_in("saltutil.cmd")(tgt, fun, arg, timeout, tgt_type, expect_minions=True, **more)
        return {name: "ret" in answer and (answer if is_full else answer["ret"]) for name, answer in answers.items()}


_EXCEPTIONS: Dict[str, Any] = {"SaltException": SaltException}
for _name in ("CommandExecution", "CommandNotFound", "SaltRender", "SaltConfiguration", "SaltCloudConfig", "Minion"):
    _EXCEPTIONS[_name + "Error"] = type(_name + "Error", (SaltException,), {})
_EXCEPTIONS["SaltInvocationError"] = type("SaltInvocationError", (SaltException, TypeError), {})

_MODULES: Dict[str, Dict[str, Any]] = {
    "salt": {},
    "salt._compat": {"ipaddress": ipaddress},
    "salt.client": {"LocalClient": LocalClient, "get_local_client": LocalClient},
    "salt.exceptions": _EXCEPTIONS,
    "salt.modules": {},
    "salt.modules.file": {},
    "salt.serializers": {},
    "salt.serializers.json": _serializer("json"),
    "salt.serializers.yaml": _serializer("yaml"),
    "salt.utils": {},
    "salt.utils.decorators": {},
    "salt.utils.decorators.path": {"which": needs_program},
    "salt.utils.files": {"fopen": fopen, "mkstemp": mkstemp, "remove": remove},
    "salt.utils.http": {"query": functions.built_in("http.query")},
    "salt.utils.json": {"load": json.load, "loads": json.loads, "dump": dump, "dumps": dumps},
    "salt.utils.network": {
        "ip_addrs": functions.built_in("network.ip_addrs"),
        "in_subnet": in_subnet,
        "mac2eui64": mac2eui64,
    },
    "salt.utils.odict": {"OrderedDict": OrderedDict},
    "salt.utils.path": {"which": which, "which_bin": which_bin},
    "salt.utils.platform": {
        "is_linux": lambda: sys.platform.startswith("linux"),
        "is_windows": lambda: sys.platform.startswith("win"),
        "is_darwin": lambda: sys.platform.startswith("darwin"),
        "is_proxy": lambda: False,
    },
    "salt.utils.stringutils": {"to_str": to_str, "to_unicode": to_str, "to_bytes": to_bytes},
}


class _Module(ModuleType):
    def __getattr__(self, name: str) -> Any:
        qualified = f"{self.__name__}.{name}"
        # Salt's modules import each other, so trees get away with importing only `salt`.
        if qualified in _MODULES:
            __import__(qualified)
            return sys.modules[qualified]
        if self.__name__ == "salt.modules.file" and not name.startswith("_"):
            return functions.built_in("file." + name)
        raise AttributeError(f"{qualified} {_ADVICE}")


def module(name: str) -> ModuleType:
    if name not in _MODULES:
        # Python would swallow a ModuleNotFoundError in `from salt.utils import x`, and the advice with it.
        raise ImportError(f"{name} {_ADVICE}")
    made = _Module(name)
    vars(made).update(_MODULES[name])
    return made
