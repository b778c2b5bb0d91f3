"""The cache of compiled code."""

from support import python

CALL = """
import knnbench
from knnbench.kernels import jit
jit._source_digest = lambda folder: {digest!r}
print(knnbench.pairwise([[0.0]], [[3.0]], kernel="numba").item())
"""


def test_stale_files_go_and_damaged_ones_are_replaced(tmp_path):
    def files_after(digest):
        assert python(CALL.format(digest=digest), NUMBA_CACHE_DIR=str(tmp_path)) == "3.0\n"
        return list(tmp_path.rglob("*.nb?"))

    assert files_after("before")
    files = files_after("after")
    assert files and all("after" in file.name for file in files)
    for file in files:
        file.write_bytes(b"")
    assert [file.stat().st_size > 0 for file in files_after("after")] == [True] * len(files)
