import pytest
from repositories import git


@pytest.fixture
def commit(in_tmp, tmp_path_factory, monkeypatch):
    """Writes files to a new repository and commits them. None for a file's content deletes it."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    git("init", "--initial-branch=main")

    def commit(files, subject="Step"):
        for name, content in files.items():
            (in_tmp / name).parent.mkdir(parents=True, exist_ok=True)
            (in_tmp / name).unlink() if content is None else (in_tmp / name).write_text(content)
        git("add", ".")
        git("commit", "--allow-empty", "-m", subject)
        return git("rev-parse", "HEAD").strip()

    return commit
