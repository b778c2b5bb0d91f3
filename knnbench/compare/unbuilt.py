"""Signs that a side wanted something that only a build gives. A fallback in Python may be hiding the lack."""

import re
from collections.abc import Collection, Iterator
from functools import cached_property, lru_cache
from pathlib import Path, PurePath

from knnbench.compare.layout import BINARIES, files_under, stem
from knnbench.compare.repository import Repository
from knnbench.compare.side import Side

_QUOTED_LIBRARY = re.compile(r"""["'/](lib\w+|\w+(?=\.(?:so|dylib|dll)\b))""")


@lru_cache(1)
def _ignored_code(repository: Repository) -> list[PurePath]:
    """The modules and libraries of the working tree that git ignores."""
    found: list[PurePath] = []
    for entry in repository.ignored:
        path = PurePath(entry)
        if not entry.endswith("/"):
            found += [path] if path.suffix in (".py", *BINARIES) else []
        elif not any(part.startswith(".") for part in path.parts):
            # Outside a package, Python files in an ignored folder are an old build's copies.
            kinds = (".py", *BINARIES) if (repository.root / path.parent / "__init__.py").exists() else BINARIES
            found += [path / file for file in files_under(repository.root / path, kinds)]
    return found


def is_version_stamp(file: Path) -> bool:
    """Such as setuptools-scm writes. It has no bearing on speed, so both sides may share the working tree's."""
    if file.suffix != ".py":
        return False
    text = file.read_text("latin-1")
    has_code = re.search(r"^\s*(def|class) ", text, re.MULTILINE)
    is_named_so = re.fullmatch(r"(\w*_)?version_*", stem(file))
    return bool(is_named_so or (not has_code and re.search("(?i)version|commit|revision|git_?(sha|hash)", text)))


class Wants:
    """From the imports that a side missed, and the files that it loaded."""

    def __init__(self, side: Side, missed: list[str], loaded: Collection[PurePath]) -> None:
        self.side, self.missed, self.loaded = side, missed, loaded

    def ignored_files(self, repository: Repository) -> Iterator[tuple[str, PurePath]]:
        """By the name under which the side looked for each."""
        for file in _ignored_code(repository):
            parts = file.parent.parts + (() if file.name == "__init__.py" else (stem(file),))
            for name in self.missed:
                tail = tuple(name.split("."))
                root = repository.root.joinpath(*parts[: -len(tail)])
                if parts[-len(tail) :] == tail and not (root / "__init__.py").exists():
                    yield name, file
            if file.suffix in BINARIES and stem(file) in self._absent_libraries:
                yield stem(file), file

    def native_sources(self) -> Iterator[tuple[str, PurePath]]:
        """Those whose product the side looked for, or the project that declares it."""
        layout = self.side.layout
        for name in self.missed:
            package, _, last = name.rpartition(".")
            if package and not layout.root_of(package):
                continue
            if source := layout.source_of(last):
                yield name, source
            for project, text in layout.projects.items():
                if re.search(rf"""Extension\(\s*(name\s*=\s*)?["']{re.escape(name)}["']""", text):
                    yield name, project
        for library in sorted(self._absent_libraries):
            if source := layout.source_of(library) or layout.source_of(library.removeprefix("lib")):
                yield library, source

    @cached_property
    def _absent_libraries(self) -> set[str]:
        """A library for ctypes is opened by its path, so the only sign of the want is its name in the source."""
        sources = [self.side.copy / file for file in self.loaded if file.suffix == ".py"]
        named = {
            name for file in sources if file.is_file() for name in _QUOTED_LIBRARY.findall(file.read_text("latin-1"))
        }
        built = (stem(file) for folder in self.side.own_folders for file in files_under(folder, BINARIES))
        return named and named.difference(built)
