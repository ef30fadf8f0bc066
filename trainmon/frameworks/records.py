"""Where frameworks keep their records. Each path starts at a variable of a frame in the file that
is its key, and a key is how a file's path ends."""

from typing import NamedTuple


class Saver(NamedTuple):
    """A framework's own saving of checkpoints."""

    folder: str
    keeps: str
    """How many it keeps. None or a negative number stands for all."""
    in_background: str | None = None
    """What exists only if training goes on while it saves."""


class StateLog(NamedTuple):
    """A trainer's log in memory: a list of dicts, with steps and without times."""

    function: str
    rows: str
    step: str
    began: str
    """The wall time at which this process began to train."""
    first_step: str
    resumed_from: str
    """The checkpoint's folder, whose name ends in its step, for releases without `first_step`."""


EVENT_FILES = {
    "tensorboard/summary/writer/event_file_writer.py": "self._record_writer._writer.filename",
    "tensorboardX/event_file_writer.py": "self._record_writer._file_name",
}
"""Each TensorBoard writer has a thread, so it is found wherever the job keeps it."""

SAVERS = {
    "transformers/trainer.py": Saver("self.args.output_dir", "self.args.save_total_limit"),
    "/loops/fit_loop.py": Saver(
        "self.trainer.callbacks[ModelCheckpoint].dirpath",
        "self.trainer.callbacks[ModelCheckpoint].save_top_k",
        "self.trainer.strategy._checkpoint_io._base_checkpoint_io_configured",
    ),
}

STATE_LOGS = {
    "transformers/trainer.py": StateLog(
        function="_inner_training_loop",
        rows="self.state.log_history",
        step="self.state.global_step",
        began="start_time",
        first_step="self._initial_global_step",
        resumed_from="resume_from_checkpoint",
    )
}
