"""The classifier and the choice of k."""

import numpy as np

from .revisions import generate, library


class Classification:
    version = "1"
    timeout = 180
    repeat = (5, 10, 0.5)

    def setup_cache(self) -> None:
        """Compile in a process of its own, or the compiler's memory would be the peak."""
        for m in (1, 50):
            library.search(*generate("gaussian", m, 100, 64, "float32"), 5)

    def setup(self) -> None:
        if not hasattr(library, "KNNClassifier"):
            raise NotImplementedError("this commit has no classifier")
        self.X_test, self.X_train = generate("gaussian", 500, 5000, 64, "float32")
        self.labels = np.digitize(self.X_train[:, 0], [-1, 0, 1])
        self.fitted = library.KNNClassifier().fit(self.X_train, self.labels)
        self.time_predict_one_row()
        self.time_fit_and_predict()

    def time_fit_and_predict(self) -> None:
        library.KNNClassifier().fit(self.X_train, self.labels).predict(self.X_test)

    def time_predict_one_row(self) -> None:
        self.fitted.predict(self.X_test[:1])

    def time_choose_k(self) -> None:
        library.kfold_choose_k(self.X_train, self.labels, range(1, 20, 2))

    def peakmem_choose_k(self) -> None:
        self.time_choose_k()
