"""Runs one engine through every workload, and prints a line for each: name, median milliseconds, peak MiB.

usage: measure.py PROGRAM WORK_DIR, on a disposable host
"""

import json
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

# A converged run is repeated at least this often and this long, so that a quick one outlasts a machine's slow moments.
REPEATS, SPAN_MILLISECONDS = 5, 5000
LARGE_FILE_MIB = 256
QUIET = {**os.environ, "PYTHONWARNINGS": "ignore"}


@dataclass
class Engine:
    program: str
    work: Path

    def run(self, words: list[str], states: int, changed: int) -> tuple[float, float]:
        """One whole process. A run that does not do exactly what is expected is no measurement."""
        output, peak = self.work / "output.json", self.work / "peak"
        # A child of this process would start from this process's own peak.
        command = ["/usr/bin/time", "-f", "%M", "-o", peak, self.program, "-c", self.work, "--local", "--out=json", *words]
        with output.open("w") as sink:
            started = time.perf_counter()
            subprocess.run(command, stdout=sink, env=QUIET, check=True)
            seconds = time.perf_counter() - started
        results = json.loads(output.read_text())["local"].values()
        seen = sum(result["result"] is True for result in results), sum(bool(result["changes"]) for result in results)
        if seen != (states, changed):
            sys.exit(f"{self.program} {words}: expected {states} successes and {changed} changes, saw {seen}")
        return seconds * 1000, int(peak.read_text()) / 1024

    def report(self, title: str, words: list[str], states: int, changed: int = 0) -> None:
        runs = [self.run(words, states, changed)]
        while not changed and (len(runs) < REPEATS or sum(took for took, _ in runs) < SPAN_MILLISECONDS):
            runs.append(self.run(words, states, changed))
        times, sizes = zip(*runs)
        print(title, statistics.median(times), max(sizes), sep="\t", flush=True)


def prepare(work: Path) -> None:
    blobs = work / "blobs"
    blobs.mkdir()
    with (blobs / "large.bin").open("wb") as blob:
        for _ in range(LARGE_FILE_MIB):
            blob.write(os.urandom(1 << 20))
    roots = {"base": [str(Path(__file__).parent / "states"), str(blobs)]}
    settings = {"id": "bench", "root_dir": str(work), "account_mode": "salt", "file_roots": roots, "grains": {"work": str(work)}}
    (work / "minion").write_text(json.dumps(settings))
    os.sync()


def copy_plainly(work: Path) -> float:
    """The least that a verified, durable copy of the large file takes with the usual tools, in milliseconds."""
    started = time.perf_counter()
    script = "cp --reflink=never blobs/large.bin plain.bin && sha256sum plain.bin && sync plain.bin"
    subprocess.run(["sh", "-c", script], cwd=work, stdout=subprocess.DEVNULL, check=True)
    return (time.perf_counter() - started) * 1000


def main() -> None:
    engine = Engine(sys.argv[1], Path(sys.argv[2]))
    prepare(engine.work)
    engine.report("1,000 states, first apply", ["state.apply", "tenants"], 1000, changed=1000)
    engine.report("1,000 states, converged", ["state.apply", "tenants"], 1000)
    engine.report("one `user.present`, converged", ["state.single", "user.present", "name=tenant0", "createhome=False"], 1)
    engine.report("2,000 states with 9,750 requisites", ["state.apply", "requisites"], 2000)
    engine.report(f"a {LARGE_FILE_MIB} MiB file, first apply", ["state.apply", "large"], 1, changed=1)
    engine.report(f"a {LARGE_FILE_MIB} MiB file, converged", ["state.apply", "large"], 1)
    print(f"beside {Path(engine.program).name}, cp, sha256sum and sync took {copy_plainly(engine.work):.0f} ms", file=sys.stderr)


if __name__ == "__main__":
    main()
