"""Runs salt-ssh or zester-ssh through each workload, and prints a line for each: name, median milliseconds.

usage: ssh.py PROGRAM WORK_DIR PORT, on a disposable host whose sshd takes WORK_DIR/key
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

REPEATS = int(os.environ.get("REPEATS", "5"))
QUIET = {**os.environ, "PYTHONWARNINGS": "ignore"}
SHARING = "ControlMaster auto\nControlPath /run/ssh-%C\nControlPersist 60\n"
SMALL_TREE = """\
{% for number in range(20) %}
{{ grains.work }}/small/{{ number }}.ini:
  file.managed:
    - source: salt://worker.ini.jinja
    - template: jinja
    - context: {tenant: {{ pillar.tenant }}, worker: {{ number }}}
    - makedirs: true
{% endfor %}
"""


def prepare(work: Path, port: int) -> None:
    shutil.copytree(Path(__file__).parent / "states", work / "states")
    (work / "pillar").mkdir()
    host = {"host": "127.0.0.1", "port": port, "priv": str(work / "key"), "grains": {"work": str(work)}}
    settings = {
        "root_dir": str(work / "root"),
        "account_mode": "salt",
        "file_roots": {"base": [str(work / "states")]},
        "pillar_roots": {"base": [str(work / "pillar")]},
    }
    files = {
        "master": json.dumps(settings),
        "roster": json.dumps({"small": host, "large": host}),
        "states/top.sls": "base: {small: [small], large: [tenants]}",
        "states/small.sls": SMALL_TREE,
        "pillar/top.sls": "base: {'*': [site]}",
        "pillar/site.sls": "tenant: {{ grains.id }}",
    }
    for name, text in files.items():
        (work / name).write_text(text)


def run(program: str, work: Path, words: list[str], states: int) -> int:
    """Gives how many states changed. A run in which not all succeed is no measurement."""
    command = [program, "-c", str(work), "--out=json", *words]
    output = subprocess.run(command, stdout=subprocess.PIPE, env=QUIET, check=True).stdout
    results = json.loads(output)[words[0]].values()
    if sum(result["result"] is True for result in results) != states:
        sys.exit(f"{command}: expected {states} successes, saw {results}")
    return sum(bool(result["changes"]) for result in results)


def report(title: str, count_changes: Callable[[], int]) -> None:
    """The first run copies the program and converges the host, and is not timed."""
    count_changes()
    times = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        if count_changes():
            sys.exit(f"{title}: the host has not converged")
        times.append(time.perf_counter() - started)
    print(title, statistics.median(times) * 1000, sep="\t", flush=True)


def main() -> None:
    program, work, port = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
    prepare(work, port)
    one = ["small", "state.single", "user.present", "name=ana", "createhome=False"]
    bare = ["ssh", "-i", str(work / "key"), "-p", str(port), "127.0.0.1", "true"]
    for how, ssh_config in [("", ""), (", with `ControlPersist`", SHARING)]:
        Path("/root/.ssh/config").write_text(ssh_config)
        report(f"`ssh HOST true` alone{how}", lambda: subprocess.check_call(bare))
        report(f"one `user.present`, converged{how}", lambda: run(program, work, one, 1))
        report(f"a highstate of 20 states, converged{how}", lambda: run(program, work, ["small", "state.apply"], 20))
        report(
            f"a highstate of 1,000 states, converged{how}", lambda: run(program, work, ["large", "state.apply"], 1000)
        )


if __name__ == "__main__":
    main()
