"""Sets the process up, and serves until zester hangs up."""

import _thread
import faulthandler
import io
import os
import select
import sys
import time
from signal import SIGUSR1
from typing import BinaryIO

from zester_worker import channel, requests, watch


def _leave_with_zester(socket: int) -> None:
    """A job that is killed must not leave Python running."""
    hangup = select.poll()
    hangup.register(socket, select.POLLHUP)
    hangup.poll()
    # An idle worker ends by itself meanwhile, and closes its files.
    time.sleep(1)
    os._exit(1)


def serve(incoming: BinaryIO) -> None:
    output = io.FileIO(2, "w", closefd=False)
    sys.stdout = sys.stderr = io.TextIOWrapper(output, "utf-8", "backslashreplace", write_through=True)
    # These let zester name the line at which Python crashed or hung.
    faulthandler.enable(all_threads=False)
    faulthandler.register(SIGUSR1, all_threads=True)
    _thread.start_new_thread(_leave_with_zester, (incoming.fileno(),))
    watch.start()
    channel.serve(incoming, requests.handle)
