"""What a revision's files provide: importable modules, and projects that pip can build."""

import os
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path, PurePath

from knnbench.compare.interpreter import normalized

NATIVE_SOURCES = (
    *(".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".cu", ".m"),
    *(".pyx", ".pxd", ".rs", ".f", ".f90", ".zig", ".go", ".s"),
)
BINARIES = (".so", ".pyd", ".dylib", ".dll")
PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
# These can compile a project that holds nothing but Python.
_COMPILERS = re.compile(r"ext[-_]modules|cythonize|mypyc|pythran|nuitka|cffi_modules|mesonpy|scikit[-_]build|maturin")
_PROJECT_NAME = re.compile(
    r"""(?:^\[(?:project|tool\.poetry|metadata)\].*?^|\bsetup\s*\(.*?\b)name\s*=\s*["']?([\w.-]+)""",
    re.MULTILINE | re.DOTALL,
)
# A module in one of these may bear a library's name without being that library.
_ASIDE = {"test", "tests", "testing", "doc", "docs", "example", "examples", "benchmarks", "fixtures", "stubs"}


def stem(path: PurePath) -> str:
    """`fast` for both fast.c and fast.cpython-311-x86_64-linux-gnu.so."""
    return path.name.partition(".")[0]


def files_under(folder: Path, endings: tuple[str, ...] = ("",)) -> list[PurePath]:
    """Relative to it, and without hidden folders, caches and environments."""
    found = []
    for parent, folders, names in os.walk(folder):
        if "pyvenv.cfg" in names or "conda-meta" in folders:
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith((".", "__pycache__", "node_modules"))]
        found += [PurePath(parent, name).relative_to(folder) for name in names if name.endswith(endings)]
    return found


class Layout:
    """All paths are relative to `folder`."""

    def __init__(self, folder: Path, files: Iterable[PurePath]) -> None:
        self.folder = folder
        self.files = sorted(files, key=lambda file: (len(file.parts), file))

    @cached_property
    def _roots(self) -> dict[PurePath, PurePath]:
        packages = {file.parent for file in self.files if file.name == "__init__.py"}
        roots: dict[PurePath, PurePath] = {}
        for file in self.files:
            for root in file.parents if file.suffix == ".py" else ():
                if root not in packages and _ASIDE.isdisjoint(root.parts):
                    roots.setdefault(file.relative_to(root), root)
        return roots

    def root_of(self, module: str, is_package: bool | None = None) -> PurePath | None:
        """The folder that must be on the path for `module` to come from these files."""
        path = PurePath(*module.split("."))
        forms = {True: path / "__init__.py", False: path.with_name(f"{path.name}.py")}
        found = (self._roots.get(form) for kind, form in forms.items() if is_package in (kind, None))
        return next(filter(None, found), None)

    @cached_property
    def _native_sources(self) -> list[PurePath]:
        return [file for file in self.files if file.suffix.lower() in NATIVE_SOURCES and _ASIDE.isdisjoint(file.parts)]

    def source_of(self, binary: str) -> PurePath | None:
        """What is built from a file usually bears its name, as _fast does that of fast.c."""
        return next((file for file in self._native_sources if stem(file).lstrip("_") == binary.lstrip("_")), None)

    @cached_property
    def projects(self) -> dict[PurePath, str]:
        """Each folder that pip can install, with the text of its configuration."""
        texts: dict[PurePath, str] = {}
        for file in self.files:
            if file.name in PROJECT_FILES and _ASIDE.isdisjoint(file.parts) and (self.folder / file).is_file():
                texts[file.parent] = texts.get(file.parent, "") + (self.folder / file).read_text("latin-1")
        declares = re.compile(r"\bsetup\s*\(|^\[?(build-system|project)\b", re.MULTILINE)
        return {folder: text for folder, text in texts.items() if declares.search(text)}

    @cached_property
    def project_names(self) -> set[str]:
        return {normalized(name) for text in self.projects.values() for name in _PROJECT_NAME.findall(text)}

    def project_of(self, path: PurePath) -> PurePath | None:
        return next((folder for folder in (path, *path.parents) if folder in self.projects), None)

    def compiles(self, project: PurePath) -> bool:
        """Whether a plain copy would lack compiled code that an installation has."""
        holds_sources = any(self.project_of(source) == project for source in self._native_sources)
        return holds_sources or bool(_COMPILERS.search(self.projects[project]))
