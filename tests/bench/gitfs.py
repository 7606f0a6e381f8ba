"""Times a converged highstate from gitfs beside the same tree in plain roots, and prints a table.

usage: gitfs.py PROGRAMS_DIR [FORMULAS], on a disposable host
"""

import json
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

PROGRAMS = Path(sys.argv[1])
FORMULAS = int(sys.argv[2]) if len(sys.argv) > 2 else 100
FILES = 5
REPEATS = 11
PATIENCE = 120
WORK = Path("/srv/bench")
TREE = WORK / "tree"
SLS = f"""{{% for n in range({FILES}) %}}
{{{{ opts.root_dir }}}}/out/{{{{ sls }}}}/{{{{ n }}}}:
  file.managed: [source: 'salt://{{{{ sls }}}}/{{{{ n }}}}.jinja', template: jinja, makedirs: true]
{{% endfor %}}
"""


@dataclass
class Site:
    """A master and a minion with folders and ports of their own."""

    folder: Path

    def configure(self, port: int, files: dict[str, object]) -> None:
        self.folder.mkdir()
        both = {"root_dir": str(self.folder), **files}
        master = {"interface": "127.0.0.1", "ret_port": port, "publish_port": port + 1, "auto_accept": True}
        minion = {"id": "bench", "master": "127.0.0.1", "master_port": port, "acceptance_wait_time": 1}
        (self.folder / "master").write_text(json.dumps(both | master))
        (self.folder / "minion").write_text(json.dumps(both | minion))

    def command(self, program: str, *words: str) -> list[str]:
        return [str(PROGRAMS / program), "-c", str(self.folder), *words]

    def start(self, running: ExitStack) -> None:
        for daemon in ("zester-master", "zester-minion"):
            process = running.enter_context(subprocess.Popen(self.command(daemon, "-l", "error")))
            running.callback(process.terminate)
        deadline = time.monotonic() + PATIENCE
        while subprocess.run(self.command("zester", "bench", "test.ping"), capture_output=True, check=False).returncode:
            if time.monotonic() > deadline:
                sys.exit("the minion does not answer")
            time.sleep(0.2)

    def highstate(self, words: list[str]) -> float:
        """In milliseconds. A run that does not do exactly what is expected is no measurement."""
        started = time.perf_counter()
        output = subprocess.run(
            self.command(*words, "--out=json", "state.apply"), capture_output=True, check=True
        ).stdout
        milliseconds = (time.perf_counter() - started) * 1000
        (results,) = json.loads(output).values()
        if [result["result"] for result in results.values()] != [True] * FORMULAS * FILES:
            sys.exit(f"{words}: expected {FORMULAS * FILES} successes")
        return milliseconds


def commit_tree() -> None:
    for formula in range(FORMULAS):
        folder = TREE / f"formula{formula}"
        folder.mkdir(parents=True)
        (folder / "init.sls").write_text(SLS)
        for n in range(FILES):
            (folder / f"{n}.jinja").write_text(f"setting{n} = {{{{ grains.id }}}}\n")
    (TREE / "top.sls").write_text("base: {'*': ['formula*']}\n")
    git = [
        "git",
        f"--git-dir={WORK}/tree.git",
        f"--work-tree={TREE}",
        "-c",
        "user.name=bench",
        "-c",
        "user.email=bench@example.test",
    ]
    for words in (["init", "-q"], ["checkout", "-qb", "master"], ["add", "-A"], ["commit", "-qm", "tree"]):
        subprocess.run([*git, *words], check=True)


def main() -> None:
    commit_tree()
    sites = Site(WORK / "roots"), Site(WORK / "gitfs")
    sites[0].configure(4600, {"file_roots": {"base": [str(TREE)]}})
    sites[1].configure(4700, {"fileserver_backend": ["gitfs"], "gitfs_remotes": [f"file://{WORK}/tree.git"]})
    print(f"| A converged highstate of {FORMULAS * FILES:,} templates | Roots | gitfs |\n|---|--:|--:|")
    with ExitStack() as running:
        for site in sites:
            site.start(running)
        for title, words in [
            ("from a master", ["zester", "bench"]),
            ("with `--local`, which fetches", ["zester-call", "--local"]),
        ]:
            # In turns, so that both meet the same load. The first turn makes the files and fills the caches.
            turns = [[site.highstate(words) for site in sites] for _ in range(1 + REPEATS)]
            roots, gitfs = (statistics.median(times) for times in zip(*turns[1:]))
            print(f"| {title} | {roots:.0f} ms | {gitfs:.0f} ms |")


if __name__ == "__main__":
    main()
