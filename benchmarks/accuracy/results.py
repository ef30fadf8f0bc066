"""RESULTS.md, which holds every table of this benchmark and is generated as a whole."""

from pathlib import Path

from benchmarks.accuracy import storage, without_stacks
from benchmarks.accuracy.cards.score import scores as card_scores
from benchmarks.accuracy.cards.tables import results as card_results
from benchmarks.accuracy.cases import CASES
from benchmarks.accuracy.packages.score import scores_in
from benchmarks.accuracy.packages.tables import results as package_results
from benchmarks.accuracy.public import actions, first_tries, pauses
from benchmarks.accuracy.public import score as public_score
from benchmarks.accuracy.public.run import all_runs
from benchmarks.accuracy.public.tables import results as public_results
from benchmarks.accuracy.score import Score
from benchmarks.accuracy.tables import tables

PAGE = Path(__file__).resolve().parent / "RESULTS.md"
HEADING = """\
# Results

`python -m benchmarks.accuracy write-docs` generates this file. The first tries are kept as they
fell. All other tables replay one capture of each job through today's rules. Misses are in bold,
and [README.md](README.md) has the method."""


def page() -> str:
    """Replay every capture, and return the text of the page."""
    folder = storage.DEFAULT_FOLDER
    paths = (storage.capture_path(folder, case.name) for case in CASES)
    scores = [Score(*storage.replay(path)) for path in paths if path.exists()]
    public = public_score.scores()
    parts = [
        HEADING,
        first_tries.results(),
        public_results(public),
        actions.results(actions.action_scores(public)),
        pauses.results(all_runs()),
        card_results(card_scores()),
        package_results(scores_in(folder)),
        *tables(scores),
        without_stacks.results(folder),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"
