"""k-NN on top of the kernels: voting, the classifier and the choice of k."""
