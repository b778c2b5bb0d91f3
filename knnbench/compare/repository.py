"""Copies of a repository's revisions. Its working tree, index and branches are only read."""

import os
import shutil
import subprocess
from pathlib import Path

from knnbench.errors import InputError


class Repository:
    def __init__(self) -> None:
        self.root = Path.cwd()
        try:
            self.root = Path(self._git("rev-parse", "--show-toplevel")).resolve()
        except subprocess.CalledProcessError:
            raise InputError("this folder is not in a git repository; run compare inside the one to test") from None
        except FileNotFoundError:
            raise InputError("compare needs git, which is not installed") from None

    def _git(self, *arguments: str, **variables: str) -> str:
        done = subprocess.run(
            ["git", *arguments], cwd=self.root, env=os.environ | variables, capture_output=True, check=True
        )
        return os.fsdecode(done.stdout).removesuffix("\n")

    def commit(self, revision: str) -> str:
        try:
            return self._git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        except subprocess.CalledProcessError:
            fetch = "git fetch origin main:refs/remotes/origin/main"
            raise InputError(f"unknown revision {revision!r}; a shallow clone must fetch it, as by {fetch}") from None

    def export(self, commit: str | None, folder: Path) -> None:
        """A commit's files or, for None, the working tree's: edits and new files, but not ignored ones."""
        folder.mkdir()
        if commit is None:
            for name in filter(
                None, self._git("ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
            ):
                source, target = self.root / name, folder / name
                if (source.is_file() or source.is_symlink()) and not os.path.lexists(target):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(source, target, follow_symlinks=False)
            return
        # An index of our own. `git archive` would leave out what is marked export-ignore.
        index = {"GIT_INDEX_FILE": str(folder.with_suffix(".index"))}
        try:
            self._git("-c", "core.splitIndex=false", "read-tree", "--no-sparse-checkout", commit, **index)
            self._git("checkout-index", "--all", f"--prefix={folder}/", **index)
        except subprocess.CalledProcessError as error:
            raise InputError(f"git could not read {commit[:10]}: {os.fsdecode(error.stderr)}") from None
