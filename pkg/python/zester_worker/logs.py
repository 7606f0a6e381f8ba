"""Sends the `logging` module's records to zester's log, with their levels."""

import sys

_is_attached = False


def attach() -> None:
    """Importing `logging` is slow, so this waits until a tree has."""
    global _is_attached
    if _is_attached or "logging" not in sys.modules:
        return
    _is_attached = True
    import logging

    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(logging.Formatter("\x01%(levelno)d %(message)s"))
    logging.root.handlers[:] = [handler]
    logging.root.setLevel(logging.INFO)
    if not hasattr(logging.Logger, "trace"):
        # Salt adds this level to every logger.
        logging.Logger.trace = logging.Logger.debug  # type: ignore[attr-defined]
