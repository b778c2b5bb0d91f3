"""Each metric's form: all that `simd` knows of it. `form.py` says what the fields are."""

from knnbench.kernels.simd.forms import cosine, dot, euclidean, manhattan

FORMS = {form.metric: form for form in (euclidean.FORM, euclidean.SQUARED, cosine.FORM, manhattan.FORM, dot.FORM)}
