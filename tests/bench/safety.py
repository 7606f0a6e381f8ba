"""Times a rehearsal's start and a traced package install, and prints a table.

usage: safety.py PROGRAM DEBS_DIR, on a disposable host
"""

import json
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

REPEATS = 5
PURGE = ["dpkg", "--purge", "--force-depends", "nginx", "nginx-core", "nginx-common"]


def call(*words: str) -> tuple[float, float]:
    """The milliseconds that it took, and those of CPU in it and all that it started. Each state has to succeed."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    output = subprocess.run([sys.argv[1], "--local", "--out=json", *words], capture_output=True, check=True).stdout
    seconds, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    states = json.loads(output)["local"].values()
    if not all(state["changes"] and "capture missed" not in str(state.get("warnings")) for state in states):
        sys.exit(f"{words}: expected a change, saw {output!r}")
    return seconds * 1000, (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1000


def install(sls: str, capture: bool) -> float:
    subprocess.run(PURGE, capture_output=True, check=True)
    return call("state.apply", sls, f"pillar={{capture: {capture}}}")[1]


def main() -> None:
    debs = {path.name.split("_")[0]: str(path) for path in sorted(Path(sys.argv[2]).glob("nginx*.deb"))}
    tree = Path("/srv/salt")
    tree.mkdir(exist_ok=True)
    (tree / "one.sls").write_text("/srv/one: {file.managed: [contents: x]}")
    sources = json.dumps([{name: path} for name, path in debs.items()])
    (tree / "package.sls").write_text(
        f"nginx: {{pkg.installed: [sources: {sources}, capture: {{{{ pillar.capture }}}}]}}"
    )
    (tree / "command.sls").write_text(
        f"dpkg -i {' '.join(debs.values())}: {{cmd.run: [capture: {{{{ pillar.capture }}}}]}}"
    )

    print("| Work | Cost |\n|---|--:|")
    start = statistics.median(call("state.rehearse", "one")[0] for _ in range(REPEATS))
    print(f"| a whole rehearsal of one `file.managed` | {start:.0f} ms |")
    for title, sls in [("`pkg.installed`", "package"), ("`dpkg -i` in `cmd.run`", "command")]:
        pairs = [(install(sls, False), install(sls, True)) for _ in range(REPEATS)]
        plain, traced = (statistics.median(side) for side in zip(*pairs))
        cost = f"{traced:.0f} ms of CPU, {traced / plain:.2f} times the {plain:.0f} ms untraced"
        print(f"| nginx by {title}, traced | {cost} |")


if __name__ == "__main__":
    main()
