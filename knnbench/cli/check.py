from knnbench.cli import options as o


def check(
    kernel: o.Kernel = None,
    op: o.Op = None,
    metric: o.Metric = None,
    dtype: o.Dtype = None,
    n_test: o.NTest = None,
    n_train: o.NTrain = None,
    dims: o.Dims = None,
    k: o.K = None,
    data: o.Data = None,
    queries: o.Queries = None,
    label: o.Label = None,
    header: o.Header = None,
    ignore: o.Ignore = None,
    drop_missing: o.DropMissing = False,
    timeout: o.Timeout = 10.0,
) -> int:
    """Hold kernels to the oracle on ordinary and hard inputs."""
    given = dict(locals())
    from knnbench.measure import check
    from knnbench.plan.options import Options
    from knnbench.report.progress import progress_bar
    from knnbench.report.terminal import check_text

    plan = check.check_plan(Options(**given))
    with progress_bar() as progress:
        results = check.check(plan, progress)
    broken = [result for result in results if check.breaks_a_promise(result, plan)]
    print(check_text(results, broken))
    return 1 if broken else 0
