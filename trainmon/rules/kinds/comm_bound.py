"""One process spends its time moving tensors between its GPUs, or all ranks wait alike."""

from collections.abc import Iterator
from statistics import median_low

from trainmon.analysis.gpu.card import Card
from trainmon.analysis.gpu.effort import spinning
from trainmon.analysis.gpu.pcie import filled_by_peers
from trainmon.analysis.gpu.topology import better_choice, link_rows
from trainmon.analysis.host.traffic import traffic_of
from trainmon.analysis.ranks.fabric import OverSockets, over_sockets
from trainmon.analysis.ranks.team import ROUGHLY, JudgedRank, Ranks
from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.profile import hot_lines, only
from trainmon.analysis.summary import Summary
from trainmon.rules.actions import changes_training, edit
from trainmon.rules.gain import gain
from trainmon.rules.rule import HOST_LIMITS, Rule
from trainmon.rules.support import Claim, beyond, where
from trainmon.schema.gpu_rows import describe_links
from trainmon.schema.report import Action
from trainmon.units import core_list, percent, speed

_UNAVOIDABLE = 0.25  # About what the gradients' exchange takes in a job that is set up well.
_NEARLY_ALL = 0.8  # Ranks enter and leave even the same collective at slightly different moments.
_LOOK_ALIKE = "From outside an exchange and a wait look alike, so confidence is low."
_USE_RDMA = (
    "Make NCCL use RDMA: unset NCCL_IB_DISABLE, install libibverbs, and give a container "
    "/dev/infiniband. NCCL_DEBUG=INFO then shows NET/IB in place of NET/Socket."
)
_JOIN = "Join small collectives, such as those of metrics, into one."
_SEND_LESS = changes_training(
    "Send less: freeze what need not train, or compress the gradients.",
    "Either changes the updates.",
)
_LARGER_UPDATES = "Each update then sees more samples, so the learning rate needs tuning again."
_SHARDED = {"FullyShardedDataParallel", "FSDPModule", "DeepSpeedEngine"}


def judge(summary: Summary) -> Claim | None:
    trainer, gpu = summary.trainer, summary.gpu
    if trainer is None or gpu.card is None or len(gpu.active) < 2:
        return None
    # Batches are copied before the model is called, so a copy within it is between its parts.
    in_model = only(trainer.within("transfer"), patterns.MODULE_CALL.found_in)
    stacks = trainer.within("communication") | in_model
    share = sum(stacks.values())
    rows = link_rows(gpu, gpu.active)
    spins = spinning(gpu.card, share, filled_by_peers(gpu.card, summary.gpu_time.link), rows)
    # While the cards compute, an exchange is only where the wait for them lands.
    cost = min(share, (gpu.idle or 0.0) + spins)
    hides_in_load = spins > (gpu.idle or 0.0)
    if not cost:
        return None
    margin = max(trainer.margin(cost), ROUGHLY * hides_in_load)
    lines, links = hot_lines(stacks, trainer.code), describe_links(rows)
    loads = ", ".join(percent(card.load) for card in gpu.active)
    return Claim(
        kind="comm_bound",
        summary=f"Moving tensors between GPUs {_numbers(gpu.active)} takes {percent(cost)} of "
        "the time" + (f", most of it in {where(lines[0])}." if lines else "."),
        cost=cost,
        margin=margin,
        speedup=gain(summary, cost, margin, workers_bound=True, gpu_bound=not hides_in_load),
        location=lines[0].location if lines else None,
        evidence=[
            *([f"Their links: {links}."] if links else []),
            f"Their loads are {loads}"
            + (", but they do little work: waiting counts as load." if hides_in_load else "."),
            _LOOK_ALIKE,
        ],
        advice=_advice(summary),
    )


def judge_ranks(team: Ranks) -> Claim | None:
    """With ranks out of sight, those that wait alike may all be waiting for one of them."""
    tcp = team.over_tcp
    if not team.waiting or ((team.partial or len(team.waiting) < 2) and not tcp):
        return None
    shares = {member: _exchanging(member, tcp) for member in team.waiting}
    cost = sorted(shares.values())[len(shares) // 4]
    typical = next(m for m, share in shares.items() if share == median_low(shares.values()))
    summary, on_gpu = typical.summary, typical.load is not None
    if summary.trainer is None or summary.host_wait is None or cost <= _UNAVOIDABLE:
        return None
    lines = hot_lines(summary.host_wait.lands, summary.trainer.code)
    margin = max(team.waiting[typical].margin, ROUGHLY * on_gpu)
    several_nodes = len({each.node for each in team.live}) > 1
    advice: list[str | Action] = [*_less_often(summary), _JOIN, _SEND_LESS]
    if on_gpu:
        path = "InfiniBand or RoCE, and not plain sockets" if several_nodes else "P2P or NVLink"
        advice.insert(0, _USE_RDMA if tcp else f"Check with NCCL_DEBUG=INFO that NCCL uses {path}.")
    who = f"The {len(shares)} ranks wait alike," if len(shares) > 1 else "The rank waits"
    return Claim(
        kind="comm_bound",
        summary=f"{who} {percent(cost)} of the time"
        + (f", most of it in {where(lines[0])}." if lines else ".")
        + (f" {_by_tcp(tcp)}" if tcp else ""),
        cost=cost,
        margin=margin,
        removable=beyond(_UNAVOIDABLE, cost),
        speedup=gain(summary, cost, margin, beside=not on_gpu, gpu_bound=False),
        location=lines[0].location if lines else None,
        evidence=[*_rank_evidence(typical, several_nodes), _LOOK_ALIKE],
        advice=advice,
    )


def _less_often(summary: Summary) -> list[Action]:
    """no_sync() keeps whole gradients under FSDP, and ZeRO 2 and 3 refuse it."""
    wrappers = set(summary.model.reading.wrappers) if summary.model else None
    if wrappers and wrappers & _SHARDED:
        text = "Communicate less for each sample: give each rank larger batches, if they fit."
        return [changes_training(text, _LARGER_UPDATES)]
    plain = "" if wrappers else ", if the model is under DDP and not FSDP or ZeRO"
    if summary.pace.steps and (summary.pace.steps.accumulation or 1) > 1:
        text = f"Check that all but an update's last backward run under no_sync(){plain}."
        return [edit(text, effect="numerics", price="Gradients are added in another order.")]
    text = f"Communicate less often: accumulate gradients under no_sync(){plain}."
    return [changes_training(text, _LARGER_UPDATES)]


def notes(summary: Summary) -> list[str]:
    """An exchange that kernels overlap loses nothing that can be measured from outside."""
    return [f"{_by_tcp(tcp)} {_USE_RDMA}"] if (tcp := over_sockets(summary)) else []


def _by_tcp(tcp: OverSockets) -> str:
    return (
        f"NCCL seems to run over TCP sockets, at {speed(tcp.sent_bytes_per_second)}, although the "
        f"host has InfiniBand or RoCE ({', '.join(tcp.devices[:4])})."
    )


def _exchanging(member: JudgedRank, tcp: OverSockets | None) -> float:
    wait = member.summary.host_wait
    if wait is None:
        return 0.0
    if member.load is None:
        return wait.share * min(1.0, wait.together / _NEARLY_ALL)
    return wait.share + member.spinning(tcp)


def _rank_evidence(member: JudgedRank, several_nodes: bool) -> Iterator[str]:
    summary = member.summary
    if member.load is not None:
        yield f"GPU load is {percent(member.load)}, but with little work: waiting counts as load."
        if sent := summary.gpu.card and summary.gpu.card.rate(lambda gpu: gpu.nvlink_sent):
            yield f"Rank {member.rank}'s card sends {speed(sent)} over NVLink."
        if links := describe_links(member.links):
            yield f"The links on {member.node}: {links}."
    used = [t.trainer.communication_time for t in summary.living if t.trainer]
    if member.load is None and used and used[-1] is not None:
        share = (used[-1] - (next(filter(None, used), None) or 0.0)) / summary.seconds
        yield f"Rank {member.rank}'s communication threads use {percent(share)} of a core."
    if several_nodes:
        host = traffic_of(summary.ticks, summary.host.usage, summary.seconds)
        yield f"{member.node} sends {speed(host.network_out_bytes_per_second)}, RDMA aside."


def _numbers(cards: list[Card]) -> str:
    return core_list(card.latest.index for card in cards)


def _advice(summary: Summary) -> list[str]:
    gpu, advice = summary.gpu, []
    if better := better_choice(gpu):
        # CUDA's own numbering may differ from NVML's.
        chosen = ",".join(str(card.latest.index) for card in better)
        advice.append(
            f"Use GPUs {_numbers(better)}, which have better links "
            f"({describe_links(link_rows(gpu, better))}): "
            f"CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES={chosen}"
        )
    if not gpu.in_turns:
        advice.append("Use DistributedDataParallel, which does not copy the model in every step.")
    advice.append("Time a step on one GPU. If that is far faster, have ACS and the IOMMU checked.")
    return advice


RULE = Rule(
    title="Communication is the bottleneck",
    judge=judge,
    judge_ranks=judge_ranks,
    notes=notes,
    phases=("communication",),
    # Ranks that all stall at different moments wait alike too.
    causes=(*HOST_LIMITS, "slow_workers", "slow_storage", "uneven_workers", "loader_in_main"),
)
