"""The further requests of a worker that holds one side of a comparison."""

import os

from knnbench.kernels.table import Kernel, find
from knnbench.kernels.user import MissingError
from knnbench.worker import stopwatch
from knnbench.worker.revision import Checkout, has_kernel, import_afresh, import_kernel
from knnbench.worker.session import Session


class RevisionSession(Session):
    checkout: Checkout | None = None

    def load_revision(self, tree: str, copy: str, sources: dict[str, str]) -> list[str]:
        """Import kernels from a copy of a revision. Returns the names of those that it lacks."""
        self.kernels = {name: find(source) for name, source in sources.items()}
        # Moving data to and from a card is part of measuring, so that code is ours and not the revision's.
        _imported = [kernel.card for kernel in self.kernels.values() if kernel.on_card]
        self.checkout = Checkout(tree, copy)
        if any(kernel.role != "user" for kernel in self.kernels.values()):
            self.library = import_afresh() if os.path.isdir(os.path.join(copy, "knnbench")) else None
        lacks = [name for name, kernel in self.kernels.items() if not self._revision_has(kernel, self.checkout)]
        self._require_own_revision()
        return lacks

    def _revision_has(self, kernel: Kernel, checkout: Checkout) -> bool:
        if kernel.role != "user":
            if found := bool(self.library and checkout.holds(self.library) and has_kernel(self.library, kernel.name)):
                import_kernel(kernel.name)
            return found
        try:
            return checkout.holds(kernel.code.module)
        except MissingError:
            return False

    def _require_own_revision(self) -> None:
        if self.checkout and (stray := self.checkout.stray_import()):
            raise ImportError(f"{stray} is not in this revision, and came from the working tree")

    def end(self) -> None:
        super().end()
        self._require_own_revision()

    def time_block_at(self, loops: int, core: int, offset: int) -> float:
        """On a given core and memory layout, so that two processes can be timed on equal terms."""
        stopwatch.move_to_core(core)
        _held = stopwatch.padding_to(offset)
        return self.time_block(loops)
