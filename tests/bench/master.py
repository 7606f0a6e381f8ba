"""Times a reaction and an orchestration under one engine's master and minion, and weighs that master at rest.

usage: master.py PROGRAM, which is the path of `zester` or of `salt`, on a disposable host
"""

import json
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

PROGRAM = sys.argv[1]
REPEATS = 7
PATIENCE = 300
AT_REST = 12
WORK = Path("/srv/bench")
FILES = {
    "salt/step.sls": "/srv/bench/out: {file.managed: [contents: '{{ pillar.step }}']}",
    "salt/orch.sls": """
first: {salt.state: [tgt: bench, sls: step, pillar: {step: one}]}
second: {salt.function: [name: test.ping, tgt: bench, require: [salt: first]]}
third: {salt.state: [tgt: bench, sls: step, pillar: {step: two}, require: [salt: second]]}
""",
    "salt/react.sls": "apply: {local.state.apply: [tgt: {{ data.id }}, args: [mods: step, pillar: {step: reacted}]]}",
    "git/top.sls": "base: {'*': [all]}",
    "git/all.sls": "from_git: true",
    "users": "bench:unused",
}
MASTER = {
    "interface": "127.0.0.1",
    "auto_accept": True,
    "timeout": PATIENCE,
    "file_roots": {"base": [f"{WORK}/salt"]},
    "reactor": [{"bench/go": ["salt://react.sls"]}],
    "fileserver_backend": ["roots", "gitfs"],
    "gitfs_remotes": [{f"file://{WORK}/git": [{"mountpoint": "salt://git"}]}],
    "ext_pillar": [{"git": [f"master file://{WORK}/git"]}],
    "external_auth": {"file": {"^filename": f"{WORK}/users", "bench": ["test.ping"]}},
    "publisher_acl": {"nobody": ["test.ping"]},
    "peer": {"bench": ["test.ping"]},
    "presence_events": True,
}
MINION = {"id": "bench", "master": "127.0.0.1", "acceptance_wait_time": 1, "random_reauth_delay": 1}


def command(suffix, *words):
    return [PROGRAM + suffix, "-c", str(WORK), *words]


def prepare():
    common = {"root_dir": f"{WORK}/root"}
    settings = {"master": json.dumps(common | MASTER), "minion": json.dumps(common | MINION)}
    for name, text in (FILES | settings).items():
        (WORK / name).parent.mkdir(parents=True, exist_ok=True)
        (WORK / name).write_text(text)
    git = ["git", "-C", f"{WORK}/git", "-c", "user.name=bench", "-c", "user.email=bench@example.test"]
    for words in (["init", "-q"], ["checkout", "-qb", "master"], ["add", "-A"], ["commit", "-qm", "pillar"]):
        subprocess.run([*git, *words], check=True)


def start(running, *words, **options):
    process = running.enter_context(subprocess.Popen(words, **options))
    running.callback(process.terminate)
    return process


def answers():
    asking = command("", "-t", "5", "--out=json", "bench", "pillar.items")
    return b"from_git" in subprocess.run(asking, capture_output=True, check=False).stdout


def reaction(events):
    """From the event's time at the master to that of the return, in milliseconds."""
    subprocess.run(command("", "bench", "event.send", "bench/go"), capture_output=True, check=True)
    times = {}
    for line in events.stdout:
        tag, _, text = line.partition("\t")
        data = json.loads(text) if text else {}
        if tag == "bench/go" or (tag.endswith("/ret/bench") and data["fun"] == "state.apply"):
            hours, minutes, seconds = data["_stamp"][11:26].split(":")
            times[tag == "bench/go"] = (int(hours) * 3600 + int(minutes) * 60 + float(seconds)) * 1000
        if len(times) == 2:
            if data.get("retcode") or (WORK / "out").read_text() != "reacted\n":
                sys.exit(f"the reaction failed: {data}")
            (WORK / "out").unlink()
            return (times[False] - times[True]) % 86_400_000
    sys.exit("the events have ended")


def orchestration():
    started = time.perf_counter()
    output = subprocess.run(command("-run", "--out=json", "state.orchestrate", "orch"), capture_output=True, check=True)
    milliseconds = (time.perf_counter() - started) * 1000
    (steps,) = json.loads(output.stdout)["data"].values()
    if [step["result"] for step in steps.values()] != [True] * 3:
        sys.exit(f"the orchestration failed: {steps}")
    return milliseconds


def resident(pid):
    """In MiB, with its descendants."""
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [child for path in lists for child in path.read_text().split()]
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages / 256 + sum(map(resident, children))


def main():
    prepare()
    with ExitStack() as running:
        # Salt's daemons print even when they are told to be quiet.
        master, _ = (
            start(running, *command(name, "-l", "quiet"), stdout=subprocess.DEVNULL) for name in ("-master", "-minion")
        )
        deadline = time.monotonic() + PATIENCE
        while not answers():
            if time.monotonic() > deadline:
                sys.exit("the minion does not answer")
            time.sleep(0.5)
        with ExitStack() as listening:
            listener = ["env", "PYTHONUNBUFFERED=1", *command("-run", "state.event")]
            events = start(listening, *listener, stdout=subprocess.PIPE, text=True)
            # Salt's listener takes seconds to start. The first turn of each measurement fills the caches.
            orchestrations = [orchestration() for _ in range(1 + REPEATS)][1:]
            time.sleep(2)
            reactions = [reaction(events) for _ in range(1 + REPEATS)][1:]
        time.sleep(AT_REST)
        print(f"from an event to its reaction's return\t{statistics.median(reactions):.1f}\tms")
        print(f"an orchestration of three steps\t{statistics.median(orchestrations):.1f}\tms")
        print(f"the master at rest, resident\t{resident(master.pid):.1f}\tMiB")


if __name__ == "__main__":
    main()
