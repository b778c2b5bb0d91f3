"""From what the user wrote for `--kernel` to the kernels of a plan.

A file or a class becomes its distance functions, and a sweep becomes a kernel for each value. To find those,
the code must be imported, which only a worker does.
"""

import sys
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import cloudpickle

from knnbench.errors import InputError
from knnbench.kernels.table import VARIANTS, Kernel, find
from knnbench.kernels.user.code import ARRAYS, UserCode
from knnbench.kernels.user.names import fuller_name_of, name_of, params_text
from knnbench.kernels.user.signatures import Form, is_k
from knnbench.plan.options import Options, listed, names, seconds
from knnbench.plan.params import Params, combinations, read_params
from knnbench.worker.handle import STARTING_LIMIT, CaseError, Worker


class Surveyor(Protocol):
    def about(self, code: UserCode, request: str, limit: float = STARTING_LIMIT) -> Any:
        """The answer to one of `SurveySession`'s requests."""


class _Surveyor(Worker):
    session = "knnbench.worker.survey_session:SurveySession"

    def _load(self) -> None:
        """Each request brings its own code."""

    def about(self, code: UserCode, request: str, limit: float = STARTING_LIMIT) -> Any:
        try:
            sent = cloudpickle.dumps(code)
        except Exception as error:
            raise CaseError("failed", f"cannot be sent to a worker process: {error}") from None
        return self.ask(request, sent, limit=limit)


@dataclass
class _Choice:
    given: Any
    kernel: Kernel
    label: str = ""
    takes: tuple[str, ...] = ()  # which of the names in --param

    @property
    def name(self) -> str:
        return self.label or self.kernel.name


def resolved(options: Options, surveyor: Surveyor | None = None) -> Options:
    """The options with `kernel` and `baseline` as kernels, each under a name of its own.

    A `surveyor` inspects the user's code. Without one, workers are started that import it from where it is.
    """
    params, arrays = read_params(options.param), (names(options.arrays, "--arrays", ARRAYS) or ARRAYS)[0]
    wanted = _labelled(options.kernel)
    with _Survey(params, arrays, seconds(options.timeout, "--timeout"), surveyor) as survey:
        choices = [choice for label, given in wanted for choice in survey.choices(label, given)]
        _name_apart(choices)
        baseline = None if options.baseline is None else _baseline(options.baseline, choices, params)
        if options.baseline is not None and baseline is None:
            choices += survey.choices(*_labelled([options.baseline])[0])[:1]
            _name_apart(choices)
            baseline = _swept(choices[-1], params)[0]
    _require_used(options, choices, params)
    kernels = [kernel for choice in choices for kernel in _swept(choice, params)]
    if options.approximate:
        kernels = [replace(kernel, approximate=kernel.role == "user") for kernel in kernels]
        baseline = baseline and replace(baseline, approximate=baseline.role == "user")
    return replace(options, kernel=kernels if wanted else None, baseline=baseline)


def _labelled(kernel: Any) -> list[tuple[str, Any]]:
    if isinstance(kernel, Mapping):
        return [(str(label), given) for label, given in kernel.items()]
    pairs = []
    for given in listed(kernel):
        label, equals, spec = given.partition("=") if isinstance(given, str) else ("", "", "")
        is_labelled = equals and not any(Path(text).is_file() for text in (given, given.rpartition(":")[0]))
        pairs.append((label.strip(), spec.strip()) if is_labelled else ("", given))
    return [pair for place, pair in enumerate(pairs) if pair not in pairs[:place]]


class _Survey(ExitStack):
    def __init__(self, params: Params, arrays: str, timeout: float, surveyor: Surveyor | None) -> None:
        super().__init__()
        self.params = {name: values[0] for name, values in params.items()}
        self.arrays, self.timeout, self.surveyor = arrays, timeout, surveyor
        self.workers: dict[str, Surveyor] = {}

    def choices(self, label: str, given: Any) -> list[_Choice]:
        kernel = find(given)
        if not isinstance(kernel.source, UserCode) or kernel is given:
            return [_Choice(given, kernel, label)]
        code = replace(kernel.source, params=self.params, arrays=self.arrays)
        # A worker for each file, as two folders may each have a module of one name.
        if code.location not in self.workers:
            self.workers[code.location] = self.surveyor or self.enter_context(_Surveyor(kernel, None))
        worker = self.workers[code.location]
        members = _loaded(worker, code, "load_candidates")
        if members is None:
            return [self._choice(worker, given, code, label)]
        found = [member for member in members if self._is_distance_function(worker, code.member(member))]
        if not found:
            tried = f"; of {', '.join(members)}, none returns m×n distances or m×k neighbours" if members else ""
            raise InputError(f"{kernel.name} has no distance function{tried}")
        if left_out := [member for member in members if member not in found]:
            print(f"{kernel.name}: not distance functions, so left out: {', '.join(left_out)}", file=sys.stderr)
        choices, refusals = [], []
        for member in found:
            own_label = f"{label}:{member}" if label and len(found) > 1 else label
            try:
                choices.append(self._choice(worker, given, code.member(member), own_label))
            except InputError as error:  # one that needs a --param is no reason to refuse the others
                refusals.append(error)
        if not choices:
            raise refusals[0]
        for refusal in refusals:
            print(f"Left out {refusal}", file=sys.stderr)
        return choices

    def _is_distance_function(self, worker: Surveyor, code: UserCode) -> bool:
        try:
            worker.about(code, "load_candidates")  # imports it again, if the last one ended the process
            return bool(worker.about(code, "is_distance_function", self.timeout))
        except CaseError:
            return True  # its cases will report the crash or the hang

    def _choice(self, worker: Surveyor, given: Any, code: UserCode, label: str) -> _Choice:
        form, takes = _loaded(worker, code, "load_form")
        return _Choice(given, find(code).of_form(Form(form)), label, tuple(takes))


def _loaded(worker: Surveyor, code: UserCode, request: str) -> Any:
    """A mistyped or broken file is bad input, not a failed case."""
    try:
        return worker.about(code, request)
    except CaseError as error:
        raise InputError(f"kernel {name_of(code)}: {error}") from None


def _name_apart(choices: list[_Choice]) -> None:
    """Labels stand as they were written. Other names that clash are spelt out, and at worst numbered."""
    users = [choice for choice in choices if not choice.label and isinstance(choice.kernel.source, UserCode)]
    fixed = Counter(choice.name for choice in choices if not any(choice is user for user in users))
    if twice := [name for name, count in fixed.items() if count > 1]:
        raise InputError(f"two kernels are named {twice[0]}")
    plain, taken = Counter(choice.name for choice in users), {*fixed, *VARIANTS}
    for choice in users:
        assert isinstance(choice.kernel.source, UserCode)
        name = fuller_name_of(choice.kernel.source) if plain[choice.name] > 1 else choice.name
        name = stem = f"your {name}" if name in VARIANTS else name
        copies = 1
        while name in taken:
            name = f"{stem} ({(copies := copies + 1)})"
        taken.add(name)
        choice.label = name


def _swept(choice: _Choice, params: Params) -> list[Kernel]:
    kernel, code = choice.kernel.labelled(choice.name), choice.kernel.source
    if not isinstance(code, UserCode) or choice.kernel is choice.given:
        return [kernel]
    own = combinations({name: values for name, values in params.items() if name in choice.takes})
    names = [f"{kernel.name}[{params_text(values)}]" if len(own) > 1 else kernel.name for values in own]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"--param gives {twice[0]} twice")
    return [replace(kernel, name=name, source=replace(code, params=v)) for name, v in zip(names, own, strict=True)]


def _baseline(wanted: Any, choices: list[_Choice], params: Params) -> Kernel | None:
    """The kernel that `wanted` names. If it names a whole sweep or file, the first kernel of that."""
    for choice in choices:
        for kernel in _swept(choice, params):
            if wanted in (choice.given, choice.name, kernel.name) or wanted == getattr(kernel.source, "attribute", 0):
                return kernel
    return None


def _require_used(options: Options, choices: list[_Choice], params: Params) -> None:
    users = [choice for choice in choices if choice.kernel.role == "user"]
    for option, given in {"--param": params, "--arrays": options.arrays, "--approximate": options.approximate}.items():
        if given and not users:
            raise InputError(f"{option} is for your own function, and --kernel names none")
    for name in params:
        if not any(name in choice.takes for choice in users):
            advice = "; the number of neighbours is --k" if is_k(name) else ""
            raise InputError(f"--param {name}: no keyword of {', '.join(choice.name for choice in users)}{advice}")
