"""Copies of a repository's revisions. Its working tree, index and branches are only read."""

import os
import shutil
import subprocess
import tempfile
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from knnbench.errors import InputError

_SUBMODULE_MODE = "160000"


class NoRepositoryError(InputError):
    """This folder is outside any repository, as opposed to inside one that git refuses to read."""


class Commit(NamedTuple):
    hash: str
    subject: str


def _git(folder: Path, *arguments: str, **variables: str) -> str:
    # Without optional locks, `git status` does not rewrite the index. Git's own hooks and aliases set the
    # variables that are dropped, and they would send a command in a copy to the user's repository.
    inherited = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_INDEX_FILE")}
    environment = inherited | {"GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"} | variables
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, env=environment, capture_output=True)
    except FileNotFoundError:
        raise InputError("this command needs git, which is not installed") from None
    if done.returncode:
        words = os.fsdecode(done.stderr).removeprefix("fatal: ")
        if words.startswith("not a git repository (or any"):
            raise NoRepositoryError("this folder is not in a git repository; run this inside the one to test")
        raise InputError(f"git: {words}")
    return os.fsdecode(done.stdout).removesuffix("\n")


def is_bisecting() -> bool:
    try:
        return Path(_git(Path.cwd(), "rev-parse", "--git-path", "BISECT_START")).exists()
    except (InputError, OSError):
        return False


class Repository:
    def __init__(self, folder: Path | None = None) -> None:
        self.root = Path(_git(folder or Path.cwd(), "rev-parse", "--show-toplevel")).resolve()

    def _git(self, *arguments: str, **variables: str) -> str:
        return _git(self.root, *arguments, **variables)

    def _names(self, command: str, *arguments: str, **variables: str) -> list[str]:
        return [name for name in self._git(command, "-z", *arguments, **variables).split("\0") if name]

    def _git_path(self, name: str) -> Path:
        return self.root / self._git("rev-parse", "--git-path", name)

    def commit(self, revision: str) -> Commit:
        try:
            found = self._git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        except InputError:
            advice = "; this clone is shallow, so fetch more of it" if self._git_path("shallow").exists() else ""
            raise InputError(f"unknown revision {revision!r}{advice}") from None
        return self._log("-1", found)[0]

    def commits_between(self, first: str, last: str) -> list[Commit]:
        """Oldest first and without `first`. A merged branch counts as its merge commit."""
        return self._log("--first-parent", "--reverse", f"{first}..{last}")

    def _log(self, *arguments: str) -> list[Commit]:
        lines = self._names("log", "--no-show-signature", "--format=%H %s", *arguments, "--")
        return [Commit(*line.split(" ", 1)) for line in lines]

    def unedited_commit(self) -> str | None:
        """The commit that is checked out, if the working tree holds exactly that."""
        edited = self._git("status", "--porcelain", "--untracked-files=normal")
        return None if edited else self.commit("HEAD").hash

    def changed_files(self, base: str, head: str | None) -> list[str]:
        if head:
            return self._names("diff-tree", "-r", "--name-only", base, head)
        new = self._names("ls-files", "--others", "--exclude-standard")
        # With a copy of the index, as `git diff` refreshes the one that it reads.
        with tempfile.TemporaryDirectory() as folder:
            index = shutil.copy2(self._git_path("index"), folder)
            return self._names("diff", "--name-only", "--no-renames", base, "--", GIT_INDEX_FILE=str(index)) + new

    @cached_property
    def working_files(self) -> list[str]:
        """Tracked and new files, but not ignored ones."""
        return self._names("ls-files", "--cached", "--others", "--exclude-standard")

    @cached_property
    def ignored(self) -> list[str]:
        """A folder that is ignored as a whole is one entry."""
        return self._names("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")

    def export(self, commit: str | None, folder: Path) -> None:
        """A commit's files or, for None, the working tree's. Submodules that are checked out come too."""
        folder.mkdir(parents=True, exist_ok=True)
        if commit is None:
            return self._export_working_tree(folder)
        # An index of our own. `git archive` would leave out what is marked export-ignore.
        index = folder.with_name(f"{folder.name}.index")
        own = {"GIT_INDEX_FILE": str(index)}
        self._git("-c", "core.splitIndex=false", "read-tree", "--no-sparse-checkout", commit, **own)
        self._git("checkout-index", "--all", f"--prefix={folder}/", **own)
        for entry in self._names("ls-files", "--stage", **own) if (folder / ".gitmodules").exists() else ():
            description, _, name = entry.partition("\t")
            mode, recorded, _ = description.split()
            if mode == _SUBMODULE_MODE and (self.root / name / ".git").exists():
                Repository(self.root / name).export(recorded, folder / name)
        index.unlink()

    def _export_working_tree(self, folder: Path) -> None:
        for name in self.working_files:
            source, target = self.root / name, folder / name
            if (source.is_file() or source.is_symlink()) and not os.path.lexists(target):
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(source, target, follow_symlinks=False)
            elif (source / ".git").exists():
                Repository(source).export(None, target)

    def attach_history(self, commit: str | None, folder: Path) -> None:
        """Make an exported folder a checkout that borrows our objects, for builds that ask git for a version."""
        _git(
            folder,
            "init",
            "--quiet",
            "--template=",
            f"--object-format={self._git('rev-parse', '--show-object-format')}",
        )
        own = folder / ".git"
        (own / "objects/info/alternates").write_bytes(os.fsencode(self._git_path("objects")) + b"\n")
        tags = self._git("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
        (own / "packed-refs").write_bytes(os.fsencode(f"{tags}\n" if tags else ""))
        if (shallow := self._git_path("shallow")).exists():
            shutil.copy(shallow, own)
        (own / "HEAD").write_text(f"{commit or self.commit('HEAD').hash}\n")
        _git(folder, "read-tree", "HEAD")
