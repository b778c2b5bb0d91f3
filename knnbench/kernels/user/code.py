"""Which code the user means, and how it is to be called. Nothing here runs it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from inspect import isfunction, ismodule
from pathlib import Path
from typing import Any

from knnbench.errors import InputError

ARRAYS = ("numpy", "torch")


@dataclass(frozen=True)
class UserCode:
    location: str = ""  # a file or a module; empty for an object of a Python session
    attribute: str = ""  # a dotted name in the module or the object; empty for the whole of it
    live: Any = field(default=None, hash=False)  # that object
    params: Mapping[str, Any] = field(default_factory=dict, hash=False)
    arrays: str = "numpy"

    @classmethod
    def of(cls, given: Any) -> "UserCode | None":
        """None if `given` is not the user's code in any of its spellings."""
        if isinstance(given, cls):
            return given
        if isinstance(given, str | Path):
            if (text := str(given)).endswith(".py"):
                return cls(text)
            location, _, attribute = text.rpartition(":")
            return cls(location, attribute) if location else None
        if ismodule(given):
            file = getattr(given, "__file__", None) or ""
            return cls(file if file.endswith(".py") else given.__name__)
        if isfunction(given) and given.__code__.co_varnames[:1] == ("self",):
            # An unbound method. The worker needs its class, to make and train an instance.
            return cls(attribute=given.__name__, live=_class_of(given))
        return cls(live=given) if callable(given) or hasattr(given, "kneighbors") else None

    @property
    def is_file(self) -> bool:
        return self.location.endswith(".py")

    def moved_to(self, location: str | Path) -> "UserCode":
        return replace(self, location=str(location))

    def member(self, name: str) -> "UserCode":
        return replace(self, attribute=".".join(filter(None, [self.attribute, name])))


@lru_cache
def _class_of(method: Any) -> type:
    """By identity: a name would miss a class that is local, or that a notebook has since defined again."""
    for candidate in _subclasses(object):
        if vars(candidate).get(method.__name__) is method:
            return candidate
    raise InputError(f"{method.__qualname__} takes self, but belongs to no class")


def _subclasses(base: type) -> Iterator[type]:
    derived: type
    for derived in type.__subclasses__(base):
        yield derived
        yield from _subclasses(derived)
