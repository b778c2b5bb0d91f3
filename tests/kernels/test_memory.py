import pytest

from knnbench.kernels import memory

STEP = "slurm/uid_1/job_7/step_0"


@pytest.mark.parametrize(("controller", "line"), [("", f"0::/{STEP}"), ("memory", f"4:cpu,memory:/{STEP}")])
@pytest.mark.parametrize("limited", [".", "slurm/uid_1/job_7", STEP], ids=["container", "job", "own group"])
def test_free_memory_is_within_a_cgroups_limit(tmp_path, monkeypatch, controller, line, limited):
    _, limit_file, held = memory._CGROUPS[controller]
    monkeypatch.setattr(memory, "_CGROUPS", {controller: (tmp_path, limit_file, held)})
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    (tmp_path / "own").write_text(f"9:name=systemd:/user.slice\n{line}\n")

    def set_limit(group, limit):
        (tmp_path / group).mkdir(parents=True, exist_ok=True)
        (tmp_path / group / "memory.stat").write_text(f"{held[0]} 300\n{held[1]} 20\ninactive_file 500\n")
        (tmp_path / group / limit_file).write_text(f"{limit}\n")

    set_limit("slurm/uid_1/job_8", 400)
    set_limit(limited, "max")
    assert memory.free_bytes() > 5000
    set_limit("slurm", 5000)
    set_limit(limited, 1000)
    assert memory.free_bytes() == 680
