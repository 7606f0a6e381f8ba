"""`__grains__`, `__opts__` and `__pillar__`. As in Salt they are mappings, not dicts. They fetch what is read."""

from typing import Any, Dict, Iterator, List, MutableMapping, Optional

from zester_worker.channel import ask


class Remote(MutableMapping[Any, Any]):
    def __init__(self, name: str) -> None:
        self.name = name
        self.edits: Dict[Any, Any] = {}
        self._known: Dict[Any, List[Any]] = {}

    def outdate(self) -> None:
        self._known = {}

    def value(self) -> Dict[Any, Any]:
        whole: Dict[Any, Any] = ask("data", name=self.name)
        whole.update(self.edits)
        return whole

    def copy(self) -> Dict[Any, Any]:
        return dict(self.value())

    def __copy__(self) -> Dict[Any, Any]:
        return self.copy()

    def __deepcopy__(self, memo: Dict[int, Any]) -> Dict[Any, Any]:
        from copy import deepcopy

        return deepcopy(self.value(), memo)

    def __getitem__(self, key: Any) -> Any:
        if key in self.edits:
            return self.edits[key]
        if key not in self._known:
            found = ask("entry", name=self.name, key=key)
            self._known[key] = found
        for value in self._known[key]:
            return value
        raise KeyError(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        if self.name != "opts":
            ask("warn", message=f"Python changed __{self.name}__, which templates and built-in functions do not see")
        self.edits[key] = value

    def __delitem__(self, key: Any) -> None:
        if key not in self.edits:
            raise TypeError(f"Python cannot remove a key of __{self.name}__")
        del self.edits[key]

    def __iter__(self) -> Iterator[Any]:
        whole = self.value()
        self._known.update((key, [value]) for key, value in whole.items())
        return iter(whole)

    def __len__(self) -> int:
        return len(self.value())

    def __repr__(self) -> str:
        return repr(self.value())


class Pillar(Remote):
    """It may be large, so it is sent again only when it is another one."""

    def __init__(self) -> None:
        super().__init__("pillar")
        self._whole: Dict[Any, Any] = {}
        self._version: Optional[int] = None
        self._is_current = False

    def outdate(self) -> None:
        self._is_current = False

    def value(self) -> Dict[Any, Any]:
        if not self._is_current:
            newer = ask("pillar", version=self._version)
            if newer:
                self._version, self._whole = newer
            self._is_current = True
        return self._whole

    def __getitem__(self, key: Any) -> Any:
        return self.value()[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        # An edit belongs to this pillar, and not to the next one.
        super().__setitem__(key, value)
        self.value()[key] = self.edits.pop(key)


grains = Remote("grains")
opts = Remote("opts")
pillar = Pillar()


def outdate() -> None:
    """zester has had its turn, so any of them may have changed."""
    for mapping in (grains, opts, pillar):
        mapping.outdate()
