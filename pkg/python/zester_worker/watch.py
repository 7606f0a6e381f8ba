"""Notices Python that acts on the host without zester. It misses C extensions, and is no sandbox."""

import os
import sys
from typing import Any, Tuple

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_ACTS = frozenset(
    ["subprocess.Popen", "socket.connect", "socket.sendto", "socket.sendmsg", "sqlite3.connect", "ctypes.dlsym"]
    + ["os." + name for name in ("chmod", "chown", "link", "mkdir", "remove", "rename", "rmdir", "symlink")]
    + ["os." + name for name in ("truncate", "utime", "setxattr", "removexattr", "kill", "killpg")]
    + ["os." + name for name in ("system", "exec", "fork", "forkpty", "posix_spawn", "spawn")]
)
# Earlier releases do not announce all of these.
_CAN_SEE = sys.version_info >= (3, 9)
_has_acted = False


def _hear(event: str, details: Tuple[Any, ...]) -> None:
    global _has_acted
    if event in _ACTS or (event == "open" and details[2] & _WRITING and details[0] != os.devnull):
        _has_acted = True


def start() -> None:
    if _CAN_SEE:
        sys.addaudithook(_hear)


def take() -> bool:
    """Whether Python may have acted since the last time that this was asked."""
    global _has_acted
    has_acted, _has_acted = _has_acted, False
    return has_acted or not _CAN_SEE
