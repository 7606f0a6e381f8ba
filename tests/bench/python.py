"""Times calls into a tree's Python. Run it on a disposable host: python.py ZESTER_CALL"""

import pathlib
import statistics
import subprocess
import sys
import time

ROOT = pathlib.Path("/srv/salt")
CALLS = 10_000


def median_ms(function: str, count: int) -> float:
    loop = f"{{% for n in range({count}) %}}{{% do salt['{function}']('a') %}}{{% endfor %}}"
    (ROOT / "calls.sls").write_text(loop + "done: test.nop\n")
    times = []
    for _ in range(9):
        started = time.perf_counter()
        subprocess.run([sys.argv[1], "--local", "state.apply", "calls"], check=True, stdout=subprocess.DEVNULL)
        times.append((time.perf_counter() - started) * 1000)
    return statistics.median(times)


(ROOT / "_modules").mkdir(parents=True)
(ROOT / "_modules/bench.py").write_text("def echo(text):\n    return text\n")
pathlib.Path("/etc/zester").mkdir(exist_ok=True)
pathlib.Path("/etc/zester/minion").write_text("python: /usr/bin/python3\npython_salt: shim\n")
none, one, many = median_ms("test.echo", 1), median_ms("bench.echo", 1), median_ms("bench.echo", CALLS + 1)
print("| Python | Adds to a run |\n|---|--:|")
print(f"| the first call, with the worker's start and end | {one - none:.0f} ms |")
print(f"| {CALLS:,} more calls | {many - one:.0f} ms |")
