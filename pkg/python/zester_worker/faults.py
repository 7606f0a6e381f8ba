"""Exceptions, as zester is told of them."""

from typing import Any, Dict, List

# The folders and names of the tree's own files, whose lines say more than a library's.
own_places: List[str] = []


class Refusal(Exception):
    """The worker's own complaint, which needs no type, file or line."""


class Withheld(BaseException):
    """A preview kept a function from changing the host. `except Exception` does not stop it."""


def describe(error: BaseException) -> Dict[str, Any]:
    if isinstance(error, (Refusal, Withheld)):
        return {"message": str(error)}
    places = []
    trace = error.__traceback__
    while trace:
        places.append((trace.tb_frame.f_code.co_filename, trace.tb_lineno))
        trace = trace.tb_next
    try:
        message = str(error)
    except Exception:
        message = ""
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno or 1))
        message = error.msg
    places = [place for place in places if not place[0].startswith("<") or place[0] in own_places]
    own = [place for place in places if place[0].startswith(tuple(own_places))]
    file, line = (own or places or [(None, None)])[-1]  # type: ignore[list-item]
    return {"type": type(error).__name__, "message": message, "file": file, "line": line}


def sentence(error: BaseException) -> str:
    fault = describe(error)
    text = ": ".join(part for part in (fault.get("type"), fault["message"]) if part)
    return f"{text} ({fault['file']}:{fault['line']})" if fault.get("file") else text
