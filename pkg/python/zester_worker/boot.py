"""What `python -c` runs. It reads the worker's other modules from zester, so that none has to be on disk."""

import sys

# `-c` puts the working directory first, where anyone might have left a json.py.
sys.path[:] = [folder for folder in sys.path if folder]


def boot() -> None:
    import json
    import os
    from importlib.machinery import ModuleSpec
    from types import ModuleType

    # Standard input is a socket to zester. Neither a tree nor its children may find it there.
    socket = os.dup(0)
    empty = os.open(os.devnull, os.O_RDONLY)
    os.dup2(empty, 0)
    os.close(empty)
    incoming = os.fdopen(socket, "rb")
    sources = json.loads(incoming.readline().decode())

    class Embedded:
        def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
            return ModuleSpec(name, self, is_package="." not in name) if name in sources else None  # type: ignore[arg-type]

        def create_module(self, spec: ModuleSpec) -> None:
            return None

        def exec_module(self, module: ModuleType) -> None:
            exec(compile(sources[module.__name__], f"<{module.__name__}>", "exec"), vars(module))

    sys.meta_path.insert(0, Embedded())
    from zester_worker import main

    main.serve(incoming)


boot()
