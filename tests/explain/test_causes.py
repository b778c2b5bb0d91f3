"""The rules, on signals that `tools/explain_trials.py --save` measured, and on changes to those."""

import json
import runpy
from dataclasses import replace as with_fields
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from knnbench.analysis.causes import NO_RULE, RULES, Cause, diagnose
from knnbench.analysis.evidence import Evidence
from knnbench.report.explanation import Explanation
from knnbench.report.reasons import WORDS
from knnbench.store.signals import Probes

HERE = Path(__file__).parent
PLANTED = {name: cause for name, (cause, _) in runpy.run_path(HERE / "planted.py")["PLANTED"].items()}
MEASURED = list(map(Explanation, msgspec.json.decode((HERE / "planted.json").read_bytes(), type=list[Probes])))
EVIDENCE = {name.partition(":")[2]: found for each in MEASURED for name, found in each.evidence.items()}


def cause(name, machine=None, **changes):
    return diagnose(Evidence(replace(EVIDENCE[name].signals, **changes), machine or EVIDENCE[name].machine)).cause


def test_every_cause_is_planted_and_named():
    assert set(PLANTED.values()) == set(Cause) - {Cause.UNKNOWN}
    assert {name: cause(name) for name in EVIDENCE} == PLANTED


@pytest.mark.parametrize("name", PLANTED)
def test_a_name_has_no_say(name):
    assert cause(name, timed=with_fields(EVIDENCE[name].case, kernel="two_loop"), slowest_line=None) == PLANTED[name]


@pytest.mark.parametrize("name", PLANTED)
@pytest.mark.parametrize("slowdown", [1, 2, 4, 30])
def test_other_work_may_hide_a_cause_but_never_gives_another(name, slowdown):
    signals = EVIDENCE[name].signals
    seconds = signals.seconds * (1 if EVIDENCE[name].is_serial else slowdown)
    machine = EVIDENCE[name].machine
    slow = replace(machine.all_threads, gflops=machine.all_threads.gflops / slowdown, disturbed=True)
    found = cause(name, replace(machine, all_threads=slow), seconds=seconds, disturbed=True)
    assert found in (PLANTED[name], Cause.UNKNOWN)


@pytest.mark.parametrize("name", PLANTED)
def test_a_probe_that_failed_may_hide_a_cause_but_never_gives_another(name):
    found = cause(name, fixed_seconds=None, line_seconds=None, loop_lines=0, batching_gain=None)
    assert found in (PLANTED[name], Cause.UNKNOWN)


def test_a_kernel_that_is_slow_for_no_visible_reason_is_unknown():
    assert cause("willow", seconds=10 * EVIDENCE["willow"].signals.seconds) == Cause.UNKNOWN


def test_a_kernel_too_fast_to_be_rereading_is_not_said_to():
    one_thread = EVIDENCE["larch"].signals.seconds
    assert cause("larch", cores=2.0, leaves_cores_idle=False, seconds=one_thread / 1.8) == Cause.MEMORY_BOUND
    assert cause("larch", cores=2.0, leaves_cores_idle=False, seconds=one_thread / 3.5) == Cause.NEAR_PEAK


def test_a_kernel_that_skips_most_pairs_is_not_judged_as_brute_force():
    assert cause("maple", seconds=EVIDENCE["maple"].signals.seconds / 20) == Cause.UNKNOWN


def test_a_kernel_that_waits_is_not_blamed_for_using_one_core():
    assert cause("larch", cores=0.3) == Cause.UNKNOWN


def test_one_core_is_no_fault_where_there_is_only_one():
    assert cause("maple", leaves_cores_idle=False) == Cause.NEAR_PEAK


@pytest.mark.parametrize("rule", [*RULES, NO_RULE], ids=lambda rule: rule.name)
def test_every_rule_has_words_with_evidence_and_advice(rule):
    for evidence in EVIDENCE.values():
        phrase, sentence, advice = WORDS[rule.name](evidence)
        assert len(phrase) <= 64 and any(map(str.isdigit, sentence)) and advice.endswith(".")


def test_the_text_and_the_json_tell_the_same():
    explanation = MEASURED[0]
    records = json.loads(json.dumps(explanation.to_json(), allow_nan=False))["kernels"]
    elm = next(record for record in records if record["kernel"].endswith("elm"))
    assert elm["temporary_bytes"] == pytest.approx(100 * 2000 * 256 * 4, rel=0.02)
    assert "elm writes 206 MB of temporaries, 260 times its result" in " ".join(repr(explanation).split())
    assert elm["slowest_line"]["code"] == "differences = A[:, None] - B"


def test_the_roofline_has_each_kernel_under_the_roof():
    explanation = MEASURED[0]
    points = {line.get_label(): line.get_xydata() for line in explanation.plot().axes[0].lines}
    for name in explanation.evidence:
        assert 0 < points[name][0, 1] < explanation.probes.machine.all_threads.gflops
