"""The frames that only a job on a GPU shows."""

import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.rounds import stepping
from tests.support.ticks import gpu, job, kinds, report_of
from trainmon.probes.source.syntax import read_syntax
from trainmon.schema.progress import CounterReading, LoopCounter, Progress
from trainmon.schema.samples import TORN, GilHolder
from trainmon.schema.tick import SourceLine

SITE = f"{t.PYTHON}/site-packages"
SENDING = t.in_loop(
    10,
    f"{SITE}/accelerate/data_loader.py:1:__iter__",
    f"{SITE}/accelerate/utils/operations.py:1:send_to_device",
    f"{SITE}/transformers/tokenization_utils_base.py:1:to",
)
TUNING = t.stack(
    f"{SITE}/triton/runtime/autotuner.py:1:run",
    f"{SITE}/triton/runtime/autotuner.py:2:_bench",
    "torch/cuda/__init__.py:1:synchronize",
)
BUILDING = t.stack(
    f"{SITE}/flash_attn/cute/interface.py:1:backward",
    f"{SITE}/nvidia_cutlass_dsl/python_packages/cutlass/base_dsl/dsl.py:1:generate_mlir",
)
HOOK = t.stack("/work/net.py:40:clip_hook")
AUTOGRADS_THREAD = 77


def test_accelerates_copy_waits_for_a_busy_gpu_and_loads_nothing():
    report = report_of(job({SENDING: 0.95, t.BACKWARD: 0.05}, gpus=(gpu(0.99),)))
    assert (report.verdict, report.phases) == ("healthy", {"transfer": 0.95, "backward": 0.05})


def test_accelerates_copy_that_costs_gets_its_own_setting():
    shares = {SENDING: 0.65, t.FORWARD: 0.25, t.BACKWARD: 0.1}
    finding, _starved = report_of(job(shares, gpus=(gpu(0.75),))).findings
    assert finding.kind == "sync_point"
    assert "DataLoaderConfiguration" in finding.advice[0]


@pytest.mark.parametrize("module", ["cuda", "accelerator"])
def test_an_explicit_synchronize_is_to_be_removed(module):
    waiting = t.in_loop(14, f"torch/{module}/__init__.py:1:synchronize")
    shares = {waiting: 0.65, t.FORWARD: 0.25, t.BACKWARD: 0.1}
    finding, _starved = report_of(job(shares, gpus=(gpu(0.75),))).findings
    assert (finding.kind, finding.advice[0][:16]) == ("sync_point", "Remove the call.")


GRAPHED = """
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    loss = model(inputs)
    {}
for step in range(1000):
    graph.replay()
    loss.item()
"""


@pytest.mark.parametrize(("captured", "trains"), [("loss.backward()", True), ("pass", False)])
def test_a_loop_that_replays_a_captured_step_trains(captured, trains):
    assert [each.trains for each in read_syntax(GRAPHED.format(captured)).loops_at(8)] == [trains]


@pytest.mark.parametrize("frames", [(), ("torch/cuda/graphs.py:1:replay",)])
def test_a_step_replayed_as_one_graph_is_a_step(frames):
    loops = read_syntax(GRAPHED.format("loss.backward()")).loops_at(8)
    lines = (
        SourceLine("/work/run.py", 7, "graph.replay()", loops=loops),
        SourceLine("/work/run.py", 8, "loss.item()", "sync", ".item()", loops),
    )
    waiting = t.in_loop(7 if frames else 8, *frames)
    ticks = job({waiting: 1.0}, gpus=(gpu(0.99),), lines=lines)
    for index, tick in enumerate(ticks):
        turn = LoopCounter("/work/run.py", "fit", "", 5 * index, 6, "iterator", 1000)
        ticks[index] = replace(tick, progress=Progress((CounterReading(tick.time, (turn,)),)))
    report = report_of(ticks)
    assert (report.verdict, report.steps.per_second) == ("healthy", 5)


def with_autograd(ticks, stack_at, gil=0):
    for index, tick in enumerate(ticks[1:], 1):
        seen = [stack_at(index - 1 + turn / 100) for turn in range(100)]
        track = t.track_of(seen, index - 1, thread=AUTOGRADS_THREAD, name="")
        holders = (GilHolder(AUTOGRADS_THREAD, "", HOOK, gil),) * bool(gil)
        held = (replace(tick.gil[0], holders=holders),)
        ticks[index] = replace(tick, tracks=(*tick.tracks, track), gil=held)
    return ticks


def test_a_hook_on_autograds_thread_is_named_with_its_line():
    ticks = t.scripted(
        stepping((t.FORWARD, 0.1), (t.BACKWARD, 0.9)), 10, rate=100, gpus=(gpu(0.2),)
    )
    hook = stepping((TORN, 0.2), (HOOK, 0.75), (TORN, 0.05))
    report = report_of(with_autograd(ticks, hook, gil=75))
    assert (report.verdict, str(report.findings[0].location)) == ("host_bound", "net.py:40")
    assert report.phases["backward"] == pytest.approx(0.9)


def test_a_native_thread_that_also_runs_outside_backward_is_not_autograds():
    ticks = t.scripted(t.training, 10, rate=100, gpus=(gpu(0.99),))
    report = report_of(with_autograd(ticks, lambda _: HOOK))
    assert "net.py:40" not in [str(each.location) for each in report.hot_lines]


def test_triton_that_tunes_in_every_step_is_a_recompile():
    def doing(time):
        return t.FORWARD + TUNING if time % 2 < 1.4 else t.BACKWARD

    ticks = t.scripted(doing, 10, steps_at=lambda time: time // 2, gpus=(gpu(0.9),))
    (finding,) = report_of(ticks).findings
    assert (finding.kind, finding.cost) == ("recompile", pytest.approx(0.7, abs=0.05))
    assert "TRITON_PRINT_AUTOTUNING" in finding.advice[1]


@pytest.mark.parametrize(
    ("step", "age", "verdict"), [(9, 5000, "recompile"), (0, 5000, "starting"), (9, 60, "starting")]
)
def test_kernels_built_in_backward_are_named_although_no_step_ends(step, age, verdict):
    ticks = t.scripted(
        lambda _: t.BACKWARD, 20, rate=100, steps_at=lambda _: step, gpus=(gpu(0.05),)
    )
    ticks = [replace(tick, processes=(replace(tick.processes[0], started=-age),)) for tick in ticks]
    report = report_of(with_autograd(ticks, lambda time: BUILDING if time % 6 < 5.5 else TORN))
    assert (report.verdict, kinds(report)[:1]) == (verdict, [verdict] * (verdict == "recompile"))
