"""What the commands share."""

from dataclasses import fields
from inspect import signature

from support import command_here

from knnbench.cli.run import run
from knnbench.plan.options import Options


def test_run_takes_every_option_with_the_default_that_python_has():
    defaults = {name: parameter.default for name, parameter in signature(run).parameters.items()}
    assert {field.name: field.default for field in fields(Options)}.items() <= defaults.items()


def test_a_refusal_cannot_move_the_cursor(in_tmp):
    done = command_here("report", "a\x1b[2Jb")
    assert (done.returncode, done.stderr) == (2, "knnbench: a?[2Jb: no such file or folder\n")
