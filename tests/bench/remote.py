"""Times a minion's `state.apply` through a master that is 20 ms away, and prints a line for each workload.

usage: remote.py MASTER_PROGRAM CALL_PROGRAM WORK_DIR, on a disposable host
"""

import asyncio
import contextlib
import json
import os
import statistics
import subprocess
import sys
import threading
import time
from pathlib import Path

MASTER, CALL, WORK = sys.argv[1], sys.argv[2], Path(sys.argv[3])
HALF_TRIP = 0.010
FAR_PORT, MASTER_PORT = 4516, 4506
PATIENCE = 300
SITE = """
include: [tenants]
{{ grains.work }}/static: {file.recurse: [source: 'salt://static']}
{% for number in range(200) %}
{{ grains.work }}/page{{ number }}.html: {file.managed: [source: 'salt://pages/{{ number }}.html']}
{% endfor %}
"""


async def pass_on(reader, writer):
    """Each byte leaves half a trip after it came, however many are under way."""
    loop, waiting = asyncio.get_running_loop(), asyncio.Queue()

    async def take():
        with contextlib.suppress(ConnectionError):
            while not reader.at_eof():
                data = await reader.read(1 << 20)
                waiting.put_nowait((loop.time() + HALF_TRIP, data))
        waiting.put_nowait((loop.time(), None))

    async def give():
        while True:
            due, data = await waiting.get()
            if data is None:
                return writer.close()
            await asyncio.sleep(due - loop.time())
            writer.write(data)

    await asyncio.gather(take(), give())


async def keep_distance():
    async def connected(*near):
        try:
            far = await asyncio.open_connection("127.0.0.1", MASTER_PORT, limit=1 << 20)
        except ConnectionRefusedError:
            near[1].close()
            return
        await asyncio.gather(pass_on(near[0], far[1]), pass_on(far[0], near[1]), return_exceptions=True)

    server = await asyncio.start_server(connected, "127.0.0.1", FAR_PORT, limit=1 << 20)
    await server.serve_forever()


def prepare():
    files = WORK / "files"
    for folder, count in (("static", 300), ("pages", 200)):
        (files / folder).mkdir(parents=True)
        for number in range(count):
            (files / folder / f"{number}.html").write_text(f"<p>{folder} {number}</p>\n" * 20)
    (files / "site.sls").write_text(SITE)
    with (files / "large.bin").open("wb") as large:
        large.writelines(os.urandom(1 << 20) for _ in range(256))
    common = {"root_dir": f"{WORK}/root"}
    roots = {"base": [str(files), str(Path(__file__).parent / "states")]}
    master = {"interface": "127.0.0.1", "auto_accept": True, "file_roots": roots}
    minion = {"id": "bench", "master": "127.0.0.1", "master_port": FAR_PORT, "account_mode": "salt"}
    (WORK / "master").write_text(json.dumps(common | master))
    (WORK / "minion").write_text(json.dumps(common | minion | {"grains": {"work": str(WORK)}}))
    os.sync()


def call(*words):
    command = [CALL, "-c", str(WORK), "--out=json", *words]
    return subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, check=False)


def apply(sls, states, changed):
    """In milliseconds. A run that does not do exactly what is expected is no measurement."""
    started = time.perf_counter()
    done = call("state.apply", sls)
    milliseconds = (time.perf_counter() - started) * 1000
    results = json.loads(done.stdout)["local"].values()
    seen = sum(result["result"] is True for result in results), sum(bool(result["changes"]) for result in results)
    if seen != (states, changed):
        sys.exit(f"{CALL} {sls}: expected {states} successes and {changed} changes, saw {seen}")
    return milliseconds


def main():
    prepare()
    threading.Thread(target=asyncio.run, args=[keep_distance()], daemon=True).start()
    # Salt's master prints even when it is told to be quiet.
    with subprocess.Popen([MASTER, "-c", str(WORK)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as master:
        try:
            deadline = time.monotonic() + PATIENCE
            while call("cp.list_states").returncode:
                if time.monotonic() > deadline:
                    sys.exit("the master does not answer")
                time.sleep(1)
            print(f"1,201 states with 500 sources, first apply\t{apply('site', 1201, 1201)}")
            repeats = 1 if CALL.endswith("salt-call") else 5
            print(f"the same, converged\t{statistics.median(apply('site', 1201, 0) for _ in range(repeats))}")
            print(f"a 256 MiB file, first apply\t{apply('large', 1, 1)}")
        finally:
            master.terminate()


if __name__ == "__main__":
    main()
