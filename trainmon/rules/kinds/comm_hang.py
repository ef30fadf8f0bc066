"""No progress, and all ranks are in the same collective or rendezvous."""

from trainmon.analysis.ranks.stuck import stack_groups
from trainmon.analysis.ranks.team import Ranks
from trainmon.rules.hangs import no_progress
from trainmon.rules.rank_hangs import describe, rendezvous, stack_evidence
from trainmon.rules.rule import Rule
from trainmon.rules.support import Claim
from trainmon.units import rank_list

_FOR_OTHER_NODES_TO_START = 120.0  # Seconds. They may still be pulling an image, or importing.
_MEETING = (
    "Check that the world size is the number of processes that were started, and that all of them "
    "reach the same MASTER_ADDR and MASTER_PORT."
)
_ON_GPUS = (
    "Try NCCL_P2P_DISABLE=1, then NCCL_IB_DISABLE=1. If one helps, have ACS, the IOMMU or the "
    "fabric checked. NCCL_DEBUG=INFO shows which link is used."
)
_SAME_CALL = (
    "Check that the calls match: the same group and shapes, a send for each receive, and the same "
    "step on every rank. TORCH_DISTRIBUTED_DEBUG=DETAIL checks that."
)


def judge(team: Ranks) -> Claim | None:
    groups = stack_groups(team)
    if len(groups) != 1:
        return None
    (group,), meeting = groups, rendezvous(groups)
    if team.partial and not (meeting and group.still.seconds >= _FOR_OTHER_NODES_TO_START):
        return None
    reason, absent = describe(groups), sorted({*team.gone, *team.unseen})
    if absent:
        reason += f"; no process of {rank_list(absent)} is seen"
    evidence = stack_evidence(groups)
    if team.world is None:
        evidence.append("The job's size could not be read. Ranks on other hosts would not show.")
    runtime = group.first.summary.runtime
    on_gpus = [_ON_GPUS] * bool(runtime and runtime.gpu_context)
    advice = [_MEETING, *on_gpus] if meeting else [*on_gpus, _SAME_CALL]
    return no_progress("comm_hang", group.still.seconds, reason, group.location, evidence, advice)


RULE = Rule(title="Communication hangs", judge_ranks=judge)
