"""Follows the job that one PID belongs to, through the starts and restarts of its ranks."""

from trainmon.errors import UserError
from trainmon.probes.clock import now
from trainmon.probes.linux import procfs
from trainmon.probes.linux.target import Target, runs_python
from trainmon.probes.linux.tree import Lineage, ProcessTree
from trainmon.probes.masking.patterns import printable
from trainmon.probes.ranks.activity import trains
from trainmon.probes.ranks.candidate import is_launcher, runs_torch
from trainmon.probes.ranks.grouping import FoundJob, jobs_among
from trainmon.probes.ranks.search import choose_from, owner_of, pythons_of
from trainmon.probes.ranks.supervised import job_of_run
from trainmon.probes.ranks.wrappers import Scout

_SOONEST, _LATEST = 0.9, 30.0


class JobFinder:
    """Raises UserError if `root` stands for no job, or for several.

    With `unwrap`, a Python that leaves the training to another process stands for that one.
    """

    def __init__(self, root: Target, unwrap: bool = True, lineage: Lineage | None = None) -> None:
        self._launchers: set[Target] = set()
        self._changed = self._looked = now()
        self._living, self._unwrap = 0, unwrap
        self.root, jobs = self._resolve(root, lineage or ProcessTree().read())
        self._single = not jobs and not is_launcher(self.root.pid)
        """The root is the one trainer, as far as is known yet."""
        self._scouts: list[Scout] = []
        """Of the one unranked trainer, after those of the wrappers that it replaced."""
        self.job = FoundJob({self.root: None} if self._single else {})
        self._adopt(jobs[0] if jobs else self.job)

    def _resolve(self, root: Target, lineage: Lineage) -> tuple[Target, list[FoundJob]]:
        """What `root` stands for, and the job that this launches or is a rank of."""
        if job := job_of_run(root.pid, lineage):
            return self._resolve(job, lineage)
        python, jobs = runs_python(root.pid) is not False, self._jobs_of(root, lineage)
        starts_others = not python or is_launcher(root.pid)
        jobs = [job for job in jobs if job.ranked] or (jobs if starts_others else [])
        if self._unwrap and not (jobs or starts_others):
            jobs = [job for job in Scout(root).search(lineage) if not job.ranked]
        if len(jobs) > 1:
            raise UserError(f"{len(jobs)} jobs run under process {root.pid}. {choose_from(jobs)}")
        if not (jobs or python):
            return self._resolve(_only_python_under(root, lineage), lineage)
        if not jobs or jobs[0].ranked:
            return root, jobs
        trainer, inner = self._resolve(next(iter(jobs[0].trainers)), lineage)
        if python and starts_others:
            return root, inner or [FoundJob({trainer: None}, jobs[0].launchers)]
        return trainer, inner

    def may_go_on(self) -> bool:
        """Whether anything is left that could start new ranks."""
        return any(each.alive() for each in (self.root, *self._launchers))

    def look(self, lineage: Lineage) -> FoundJob:
        """Often while the job changes, rarely once it has settled, and never while it is whole."""
        if self._unwrap and not self.job.ranked:
            self._look_beneath(lineage)
        living = {each for each in self.job.trainers if each.alive()}
        if len(living) != self._living:
            self._living, self._changed = len(living), now()
        whole = self.job.complete and len(living) == len(self.job.trainers)
        rest = min(_LATEST, max(_SOONEST, (now() - self._changed) / 4))
        if whole or now() - self._looked < rest:
            return self.job
        self._looked = now()
        roots = [each for each in (*self._launchers, self.root, *living) if each.alive()]
        roots = roots if self.job.ranked else [*living, *roots]
        jobs = self._jobs_of(roots[0], lineage) if roots else []
        if living and self.job.ranked:
            jobs = [job for job in jobs if living & job.trainers.keys()]
        if job := next((j for j in jobs if j.ranked or self._starts_anew(j, living)), None):
            self._adopt(job)
        return self.job

    def _look_beneath(self, lineage: Lineage) -> None:
        """A wrapper may start its trainer late, start several in turn, or go on to train itself."""
        self._scouts = [each for each in self._scouts if each.root.alive()]
        current = next(iter(self.job.trainers), None)
        if current and current.alive() and current not in (each.root for each in self._scouts):
            self._scouts.append(Scout(current))
        if not self._scouts:
            return
        scout = self._scouts[-1]
        jobs = [job for job in scout.poll(lineage) if all(map(runs_torch, job.trainers))]
        if not jobs and scout.root != current and scout.root_trains:
            jobs = [FoundJob({scout.root: None})]
        if jobs and not jobs[0].ranked:
            self._single = False
            self._adopt(jobs[0])

    def _starts_anew(self, job: FoundJob, living: set[Target]) -> bool:
        if self._scouts:
            return False  # They tell a new trainer from a helper.
        return not (living or self._single or self.job.ranked or self.root in job.trainers)

    def _adopt(self, job: FoundJob) -> None:
        self.job, self._launchers = job, self._launchers.union(job.launchers)
        self._single &= not job.ranked

    def _jobs_of(self, root: Target, lineage: Lineage) -> list[FoundJob]:
        """The rest of the host is searched only for ranks that are not found beneath `root`."""
        own = [root.pid, *lineage.descendants(root.pid)]
        jobs = jobs_among(own, lineage.parents)
        jobs = [job for job in jobs if job.ranked and root in job.trainers] or jobs
        if not any(root in job.trainers for job in jobs) and trains(root.pid, lineage):
            return []  # The ranks beneath it only serve it, as an inference engine's do.
        if all(job.complete or not job.ranked for job in jobs):
            return jobs
        jobs = jobs_among({*own, *pythons_of(owner_of(root.pid), lineage)}, lineage.parents)
        # Before torch 2.5 a worker has no name of its own, and shows as a rank's child.
        for pids in ({root.pid}, set(own), {lineage.parents.get(root.pid)}):
            if chosen := [job for job in jobs if any(each.pid in pids for each in job.trainers)]:
                return chosen
        return []


def _only_python_under(root: Target, lineage: Lineage) -> Target:
    """For a job that has not loaded torch, or not yet."""
    pythons = [pid for pid in lineage.descendants(root.pid) if runs_python(pid)]
    inner = {child for pid in pythons for child in lineage.descendants(pid)}
    stats = ((pid, procfs.stat(pid)) for pid in pythons if pid not in inner)
    outermost = [Target(pid, stat.started) for pid, stat in stats if stat]
    if len(outermost) == 1:
        return outermost[0]
    name = printable((procfs.read(f"/proc/{root.pid}/comm") or "").strip())
    several = choose_from([FoundJob({each: None}) for each in outermost])
    rest = f"but several under it are. {several}" if outermost else "and runs none."
    raise UserError(f"Process {root.pid} ({name}) is not Python, {rest}")
