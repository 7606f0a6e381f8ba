"""Fills a journal, and prints how long the history takes to read, as a table.

usage: history.py PROGRAM, on a disposable host
"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

RUNS = 100
FILES = 1000
REPEATS = 5
SLS = f"""{{% for n in range({FILES}) %}}
/srv/many/{{{{ n }}}}: {{file.managed: [contents: 'version {{{{ pillar.run }}}}', makedirs: true]}}
{{% endfor %}}
ana: {{user.present: [fullname: 'Ana {{{{ pillar.run }}}}']}}
"""


def call(*words: str) -> tuple[int, float]:
    """How many entries the answer has, and the milliseconds that it took."""
    started = time.perf_counter()
    output = subprocess.run([sys.argv[1], "--local", "--out=json", *words], capture_output=True, check=True).stdout
    milliseconds = (time.perf_counter() - started) * 1000
    return len(json.loads(output)["local"]), milliseconds


def main() -> None:
    Path("/srv/salt").mkdir(exist_ok=True)
    Path("/srv/salt/many.sls").write_text(SLS)
    for run in range(RUNS):
        call("state.apply", "many", f"pillar={{run: {run}}}")
    print(f"| {RUNS} runs that each changed {FILES:,} files and an account | Time |\n|---|--:|")
    for command in ["state.runs", "state.history /srv/many/500", "state.history ana"]:
        counts, times = zip(*(call(*command.split()) for _ in range(REPEATS)))
        if set(counts) != {RUNS}:
            sys.exit(f"{command}: expected {RUNS} runs, saw {counts}")
        print(f"| `{command}` | {statistics.median(times):.0f} ms |")


if __name__ == "__main__":
    main()
