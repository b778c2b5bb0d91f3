"""From the user's options to the cases of a run, and the inputs for each."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from knnbench.data.dataset import Dataset, Reading
from knnbench.data.load import load
from knnbench.data.split import Split, split
from knnbench.data.synthetic import RECIPES, Inputs, generate
from knnbench.errors import InputError
from knnbench.kernels.contract import DTYPES
from knnbench.kernels.metrics import DEFAULT_METRICS, METRICS
from knnbench.kernels.table import VARIANTS, Kernel, find
from knnbench.kernels.threads import benchmark_threads, usable_cores
from knnbench.kernels.user.signatures import Form
from knnbench.plan.case import TIMED_OPS, Case
from knnbench.plan.options import InMemory, Options, counts, listed, names, seconds
from knnbench.plan.presets import DEFAULT_K, PRESETS, Preset, Workload, for_real_data

MOST_CASES = 20_000
_AXES = ("n_test", "n_train", "dims")


@dataclass(frozen=True)
class Plan:
    cases: list[Case]
    kernels: dict[str, Kernel]
    budget: float = 0.0
    timeout: float = Options.timeout
    baseline: str | None = None
    extras: tuple[str, ...] = ()
    splits: dict[str, Split] = field(default_factory=dict)

    def inputs(self, case: Case) -> Inputs:
        if case.data in self.splits:
            return self.splits[case.data].inputs(*case.shape, case.dtype)
        return generate(case.data, *case.shape, case.dtype)

    def describe_data(self) -> list[str]:
        """Which columns of the user's files are measured, and what was left out."""
        return [line for split in self.splits.values() for line in split.train.describe()]

    def labels(self, case: Case) -> Inputs | None:
        return self.splits[case.data].labels(case.n_test, case.n_train) if case.data in self.splits else None


def choose_kernels(wanted: list[Any], default: Iterable[str]) -> dict[str, Kernel]:
    """In the ladder's order, then the user's own. A default kernel that is not installed is left out."""
    found = list(map(find, dict.fromkeys(wanted))) or [find(name) for name in default if not find(name).unavailable()]
    kernels = {name: kernel for name, kernel in VARIANTS.items() if kernel in found}
    for kernel in found:
        if reason := kernel.unavailable():
            raise InputError(f"kernel {kernel.name} {reason}")
        if kernels.setdefault(kernel.name, kernel) != kernel:
            raise InputError(f"two kernels are named {kernel.name}")
    return kernels


def default_metrics(kernels: dict[str, Kernel]) -> list[str]:
    """The user's function is Euclidean unless they say otherwise."""
    return ["euclidean"] if any(kernel.role == "user" for kernel in kernels.values()) else list(DEFAULT_METRICS)


def _ops(shape: Workload, asked: list[str], kernels: dict[str, Kernel]) -> list[str]:
    """Those asked for that the workload allows; by default, those of the workload that the user's code can do."""
    if asked:
        offered = {*shape.ops, "search", "query"} if {"search", "query"} & {*shape.ops} else shape.ops
        return [op for op in TIMED_OPS if op in asked and op in offered]
    users = [kernel for kernel in kernels.values() if kernel.role == "user"]
    ops = list(shape.ops)
    if users and all(kernel.approximate or "pairwise" not in kernel.ops for kernel in users):
        ops = [op for op in ops if op != "pairwise"]
    if "search" in ops and any(kernel.form is Form.PREPARE for kernel in users):
        # `search` would build an approximate index on every call, which is slow. `query` reports that time too.
        ops = ["query"] if users[0].approximate else [*ops, "query"]
    return ops


def _usual_metrics(shape: Workload, source: Split | None, kernels: dict[str, Kernel]) -> list[str]:
    named = shape.metric or (source and source.train.own_metric())
    return [named] if named else default_metrics(kernels)


def make_plan(options: Options, preset: Preset | None = None) -> Plan:
    preset = preset or PRESETS[(names(options.preset, "--preset", PRESETS) or ["quick"])[0]]
    sizes = {axis: counts(getattr(options, axis), f"--{axis.replace('_', '-')}") for axis in _AXES}
    shapes, splits = _shapes(options, preset, sizes)
    if options.data and splits and preset is PRESETS["quick"] and not options.preset:
        preset = for_real_data(preset, sum(math.prod(split.shape[1:]) for split in splits.values()))
    kernels, baseline = _kernels_and_baseline(options, preset)
    asked, ks = names(options.op, "--op", TIMED_OPS), counts(options.k, "--k")
    threads = counts(options.threads, "--threads") or [benchmark_threads()]
    if max(threads) > usable_cores():
        raise InputError(f"--threads {max(threads)} is more than the {usable_cores()} cores that may be used here")

    cases: dict[Case, None] = {}
    for shape in shapes:
        ops = _ops(shape, asked, kernels)
        for data in shape.data:
            m, n, d = _fitted(shape, data, splits.get(data))
            if ks and {*ops} - {"pairwise"} and max(ks) > n:
                raise InputError(f"--k {max(ks)} is more than the {n} training rows")
            own_dtype = [splits[data].dtype] if options.data and data in splits else preset.dtypes
            dtypes = names(options.dtype, "--dtype", DTYPES) or own_dtype
            metrics = names(options.metric, "--metric", METRICS) or _usual_metrics(shape, splits.get(data), kernels)
            for dtype, op, metric, count in product(dtypes, ops, metrics, threads):
                for k, (name, kernel) in product([None] if op == "pairwise" else ks or shape.ks, kernels.items()):
                    cases[Case(op, metric, name, dtype, m, n, d, k and min(k, n), count, data, kernel.params)] = None
            _refuse_too_many(len(cases))

    if not cases:
        raise InputError("this preset has no workload for these operations and kernels")
    for name in {case.data for case in cases if case.data in splits and case.dtype == "float32"}:
        splits[name].require_fits_float32()

    budget = seconds(preset.budget if options.budget is None else options.budget, "--budget")
    as_preset = not (options.kernel or options.data or any(sizes.values()))
    usual_extras = (*preset.extras, "explain") if preset.explains and as_preset else preset.extras
    extras = [str(name).lower() for name in listed(options.measure)] or usual_extras
    return Plan(list(cases), kernels, budget, seconds(options.timeout, "--timeout"), baseline, tuple(extras), splits)


def _refuse_too_many(cases: int) -> None:
    if cases > MOST_CASES:
        raise InputError(f"these options make more than {MOST_CASES} cases; use shorter lists")


def _kernels_and_baseline(options: Options, preset: Preset) -> tuple[dict[str, Kernel], str | None]:
    named = listed(options.kernel) or [*choose_kernels([], preset.kernels), *preset.required]
    baseline = options.baseline or (None if options.kernel else preset.baseline)
    if options.approximate:  # an exact search joins in, as the time to beat
        exact = next((kernel for kernel in map(find, named) if kernel.exact), "auto")
        named, baseline = [*named, exact], baseline or exact
    chosen = choose_kernels([*named, baseline] if baseline else named, ())
    kernels = {variant.name: variant for kernel in chosen.values() for variant in kernel.variants()}
    return kernels, find(baseline).name if baseline else None


def _shapes(options: Options, preset: Preset, sizes: dict[str, list[int]]) -> tuple[list[Workload], dict[str, Split]]:
    sources = list(dict.fromkeys(listed(options.data)))
    real = [source for source in sources if source not in RECIPES]
    if options.queries and len(real) != 1:
        raise InputError("--queries goes with one file in --data")
    if options.reading != Reading() and not real:
        raise InputError("--label, --header, --ignore and --drop-missing go with a file in --data")
    splits: dict[str, Split] = {}
    for source in real:
        dataset = _loaded(source, options)
        queries = options.queries and _loaded(options.queries, options, dataset)
        if dataset.name in splits and isinstance(source, InMemory):
            dataset = replace(dataset, name=f"{dataset.name} {len(splits) + 1}")
        if dataset.name in splits:
            raise InputError(f"--data has two files named {dataset.name}")
        splits[dataset.name] = split(dataset, queries or None, max(sizes["n_test"], default=None))

    synthetic = tuple(source for source in sources if source in RECIPES)
    templates = [Workload(None, None, None, (DEFAULT_K,), data=tuple(splits))] if splits else []
    if synthetic or not sources:
        own = preset.shapes if options.preset or not any(sizes.values()) else [preset.base]
        if sources or any(sizes.values()):
            own = [shape._replace(data=synthetic or shape.data) for shape in own if shape.data[0] in RECIPES]
        templates += own
        for shape in own:
            splits |= {name: split(load(name), None, shape.n_test) for name in shape.data if name not in RECIPES}

    grid = [sizes[axis] or [0] for axis in _AXES]
    _refuse_too_many(math.prod(map(len, grid)))
    shapes = [
        shape._replace(n_test=m or shape.n_test, n_train=n or shape.n_train, dims=d or shape.dims)
        for shape in templates
        for m, n, d in product(*grid)
    ]
    return shapes, splits


def _loaded(source: Any, options: Options, queries_for: Dataset | None = None) -> Dataset:
    return load(source.values if isinstance(source, InMemory) else source, options.reading, queries_for)


def _fitted(shape: Workload, data: str, source: Split | None) -> tuple[int, ...]:
    wanted = shape[:3]
    if source is None:
        return tuple(size or 1 for size in wanted)
    for size, has, what in zip(wanted, source.shape, ("test rows", "training rows", "dimensions"), strict=True):
        if size and size > has:
            raise InputError(f"{data} has {has} {what}, not the {size} asked for")
    return tuple(size or has for size, has in zip(wanted, source.shape, strict=True))
