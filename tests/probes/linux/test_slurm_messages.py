import pytest

from trainmon.probes.linux.tracebacks import read_output

AT = "ON n1 CANCELLED AT 2026-01-01T00:00:00"
OUT_OF_MEMORY = "slurmstepd: error: Detected 1 oom_kill event in StepId=7.0."


@pytest.mark.parametrize(
    ("output", "state"),
    [
        (f"slurmstepd-n1: error: *** JOB 7 {AT} ***", "CANCELLED"),
        (f"*** JOB 7 {AT} DUE TO TIME LIMIT ***", "TIMEOUT"),
        (f"0: *** STEP 7.0 {AT} DUE TO PREEMPTION ***", "PREEMPTED"),
        (f"*** JOB 7 {AT} DUE TO NODE FAILURE, SEE SLURMCTLD LOG FOR DETAILS ***", "NODE_FAIL"),
        (f"*** JOB 7 {AT} DUE TO JOB REQUEUE ***", "REQUEUED"),
        (OUT_OF_MEMORY, "OUT_OF_MEMORY"),
        ("srun: error: n2: task 1: Out Of Memory", "OUT_OF_MEMORY"),
        (f"{OUT_OF_MEMORY}\n*** JOB 7 {AT} DUE TO TIME LIMIT ***", "TIMEOUT"),
        (f"*** STEP 7.0 {AT} ***", None),
        ("torch.OutOfMemoryError: CUDA out of memory.", None),
    ],
)
def test_slurms_reason_in_a_log(output, state):
    assert read_output(f"step 5\n{output}\n".encode(), None).slurm_state == state
