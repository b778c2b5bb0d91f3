"""Whatever the repository provides must come from the side under test.

A worker reports what it imported, and what it looked for in vain. Where that breaks the rule, the side is put
right, by a folder added to its path or by a build, and is tried again. If nothing helps, the comparison is refused.
"""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path, PurePath
from typing import NamedTuple
from urllib.parse import urlparse
from urllib.request import url2pathname

from knnbench.compare.layout import BINARIES, Layout, stem
from knnbench.compare.side import Side
from knnbench.compare.unbuilt import Wants, is_version_stamp
from knnbench.errors import InputError

_BUILD_ADVICE = "say how to build it, as in --build make"


class ProvenanceError(InputError):
    """The side cannot be made to run its own code."""


class Imports(NamedTuple):
    files: dict[str, str]  # by module
    missed: list[str]
    mapped: list[str]


@cache
def _resolved(folder: Path) -> Path:
    return folder.resolve()


class Provenance:
    def __init__(self, side: Side) -> None:
        assert side.repository
        self.side, self.repository = side, side.repository
        self.working = Layout(side.tree, map(PurePath, self.repository.working_files))

    def own_files(self, imports: Imports) -> set[PurePath]:
        """What was loaded from the side: by its place in the repository, or else in the build."""
        found = set()
        for name, file in [*imports.files.items(), *(("", file) for file in imports.mapped)]:
            for folder in filter(Path(file).is_relative_to, self.side.own_folders):
                root = self.side.layout.root_of(name) if name and folder != self.side.copy else None
                found.add((root or PurePath()) / Path(file).relative_to(folder))
        return found

    def put_right(self, imports: Imports, load_failure: str | None) -> bool:
        """Returns whether the side was changed, and so must be tried again."""
        side, layout = self.side, self.side.layout
        strays = dict(self._strays(imports))
        wanted = [*strays, *(imports.missed if load_failure else ())]
        if roots := [root for name in wanted if (root := layout.root_of(name)) and root not in side.roots]:
            side.roots.append(roots[0])
            return True

        own = self.own_files(imports)
        touched = set(filter(None, map(layout.project_of, own)))
        if side.install(filter(layout.compiles, touched)):
            return True

        wants = Wants(side, imports.missed, own)
        untracked = dict(wants.ignored_files(self.repository))
        files = {name: side.tree / file for name, file in untracked.items()}
        if stamps := {name: str(file) for name, file in files.items() if is_version_stamp(file)}:
            side.borrowed |= stamps
            return True

        # Another revision's module must not stand in for one that this revision does not have.
        absent = {name for name in strays if self.working.root_of(name) and not layout.root_of(name)}
        if absent := absent - set(side.hidden):
            side.hidden += absent
            return True

        unbuilt = {} if side.build else dict(wants.native_sources())
        if side.install(self._projects_for([*strays, *untracked, *unbuilt], [*untracked.values(), *unbuilt.values()])):
            return True
        for name, file in strays.items():
            origin = "the working tree" if side.in_working_tree(file) else "an installed copy"
            advice = "" if layout.root_of(name) else f"; {_BUILD_ADVICE}"
            raise ProvenanceError(f"{name} came from {origin}, and not from {side.label}{advice}")
        for ignored in untracked.values():
            raise ProvenanceError(f"{side.label} needs {ignored}, which git ignores; {_BUILD_ADVICE}")
        for name, source in unbuilt.items():
            raise ProvenanceError(f"{side.label} looks for {name}, and nothing builds {source}; {_BUILD_ADVICE}")

        if load_failure and re.search("NotFoundError|ImportError|no module", load_failure):
            # A build may write the missing module, or the metadata that a package reads its version from.
            return side.try_to_install(layout.project_of(side.here))
        return False

    def _projects_for(self, names: list[str], files: list[PurePath]) -> list[PurePath]:
        layout = self.side.layout
        holding = [project for file in files if (project := layout.project_of(file))]
        patterns = [rf"\b{re.escape(name.partition('.')[0])}\b" for name in names]
        naming = [project for project, text in layout.projects.items() if any(re.search(p, text) for p in patterns)]
        return holding or naming or (list(layout.projects) if names else [])

    def _strays(self, imports: Imports) -> Iterator[tuple[str, Path]]:
        """The repository's code that was loaded from anywhere but the side."""
        side = self.side
        for name, place in imports.files.items():
            file = Path(place)
            if name in side.borrowed or any(map(file.is_relative_to, side.own_folders)):
                continue
            is_standard = name.partition(".")[0] in sys.stdlib_module_names
            if side.in_working_tree(_resolved(file.parent) / file.name) or (
                not is_standard and self._is_installed_copy(name, file)
            ):
                yield name, file
        for file in map(Path, imports.mapped):
            if file.suffix in BINARIES and side.in_working_tree(file) and str(file) not in imports.files.values():
                yield stem(file), file

    def _is_installed_copy(self, name: str, file: Path) -> bool:
        if file in self._installed_from_here:
            return True
        for layout in (self.side.layout, self.working):
            if root := layout.root_of(name, is_package=file.name == "__init__.py"):
                parts = file.parts[-name.count(".") - 1 - (file.name == "__init__.py") :]
                original = layout.folder.joinpath(root, *parts)
                with suppress(OSError):
                    if file.stat().st_size and file.read_bytes() == original.read_bytes():
                        return True
                if not self._has_an_owner(name):
                    return True
        is_extension = file.suffix in BINARIES and "." not in name
        return is_extension and bool(self.side.layout.source_of(name)) and not self._has_an_owner(name)

    @cached_property
    def _installed_from_here(self) -> set[Path]:
        """The files of distributions that were made from this repository."""
        names, files = self.side.layout.project_names | self.working.project_names, set()
        for name, distribution in self.side.interpreter.installed.items() if names or self.working.projects else ():
            origin = json.loads(distribution.read_text("direct_url.json") or "{}")
            folder = Path(url2pathname(urlparse(origin["url"]).path)) if "dir_info" in origin else None
            if name in names or (folder and folder.is_relative_to(self.side.tree)):
                # An editable install's own finder is no code of the project's.
                own = [file for file in distribution.files or () if not re.search("editable|^_.*_loader", str(file))]
                files |= {Path(str(distribution.locate_file(file))) for file in own}
        return files

    def _has_an_owner(self, module: str) -> bool:
        return module.partition(".")[0] in self.side.interpreter.top_level_names
