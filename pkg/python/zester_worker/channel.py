"""The conversation with zester: JSON lines, with either side serving requests while it waits for an answer."""

import json
import os
from _thread import RLock
from typing import Any, BinaryIO, Callable, Dict, List, Optional

from zester_worker import faults, values, watch

Handler = Callable[[str, Dict[str, Any]], Any]


class Channel:
    def __init__(self, incoming: BinaryIO, handle: Handler) -> None:
        self._incoming = incoming
        self._handle = handle
        self._lock = RLock()
        self._pid = os.getpid()
        self._decode = json.JSONDecoder(object_hook=values.untag).decode

    def serve(self) -> None:
        """Until zester hangs up. A tree's threads get to speak only while a request is being handled."""
        self._lock.acquire()
        while True:
            request = self._receive()
            if request is None:
                return
            self._lock.release()
            answer = self._answer(request)
            self._lock.acquire()
            self._send(answer)

    def ask(self, operation: str, **details: Any) -> Any:
        if os.getpid() != self._pid:
            raise RuntimeError("a forked process cannot call zester")
        question = _line("ask", [operation, values.encode(details)])
        with self._lock:
            self._send(question)
            while True:
                message = self._receive()
                if message is None:
                    os._exit(1)
                if message[0] == "ok":
                    return message[1]
                if message[0] == "withheld":
                    raise faults.Withheld(message[1])
                if message[0] == "error":
                    from salt.exceptions import CommandExecutionError

                    raise CommandExecutionError(message[1])
                self._send(self._answer(message))

    def _answer(self, request: List[Any]) -> bytes:
        try:
            return _line("ok", values.encode(self._handle(*request[1])))
        except BaseException as error:
            return _line("error", faults.describe(error))

    def _receive(self) -> Optional[List[Any]]:
        for line in iter(self._incoming.readline, b""):
            message: List[Any] = self._decode(line.decode())
            if message[0] != "environ":
                return message
            _set_variables(message[1])
        return None

    def _send(self, line: bytes) -> None:
        # A forked child that returns into the worker must not answer for its parent.
        if os.getpid() != self._pid:
            os._exit(0)
        unsent = memoryview(line)
        while unsent:
            unsent = unsent[os.write(self._incoming.fileno(), unsent) :]


_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


def _set_variables(variables: Dict[str, Optional[str]]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def _line(kind: str, content: Any) -> bytes:
    return (_encode([kind, content, watch.take()]) + "\n").encode(errors="replace")


_open: List[Channel] = []


def serve(incoming: BinaryIO, handle: Handler) -> None:
    _open.append(Channel(incoming, handle))
    _open[0].serve()


def ask(operation: str, **details: Any) -> Any:
    return _open[0].ask(operation, **details)
