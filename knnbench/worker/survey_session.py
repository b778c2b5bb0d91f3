"""The requests of a worker that inspects the user's code, before a plan is made for it."""

import pickle

from knnbench.kernels.user import discovery
from knnbench.kernels.user.loading import Loaded
from knnbench.worker.session import Session


class SurveySession(Session):
    """Each takes a pickled `UserCode`."""

    def load_candidates(self, code: bytes) -> list[str] | None:
        return discovery.candidates(pickle.loads(code))

    def is_distance_function(self, code: bytes) -> bool:
        return discovery.is_distance_function(pickle.loads(code))

    def load_form(self, code: bytes) -> tuple[str, list[str]]:
        """Its form, and which of the parameters it takes."""
        adapted = Loaded(pickle.loads(code)).adapted
        return str(adapted.form), [name for signature in adapted.signatures for name in signature.keywords]
