"""Where each version of 64-bit CPython keeps the fields that we read, in bytes, from its headers.

To add a version, add a row. The tests check every interpreter that they find.
"""

from dataclasses import dataclass, replace
from typing import Literal

LineFormat = Literal["lnotab", "linetable", "locations"]


@dataclass(frozen=True)
class Layout:
    version: int
    """The minor one."""
    runtime_interpreters: int
    interpreter_threads: int
    gil: int
    """Of the GIL in the runtime, or of a pointer to it in the interpreter."""
    collecting: int
    """Of the garbage collector's flag, in the interpreter or, in 3.8, in the runtime."""
    thread_frame: int
    thread_id: int
    """The id by which py-spy knows a thread: the kernel's where that is kept, else pthread's."""
    frame_caller: int
    frame_code: int
    frame_globals: int
    frame_instruction: int
    frame_slots: int
    code_file: int
    """The function's name follows it."""
    code_qualified_name: int
    """Or the bare name, where there is no other."""
    code_first_line: int
    code_line_table: int
    code_stack_size: int
    code_names: tuple[int, ...]
    """The tuples that name a frame's slots, in the slots' order."""
    code_constants: int
    """The names of the globals and attributes that it uses follow them."""
    generator_frame: int
    cframe_frame: int | None = None
    """3.11 and 3.12 reach a thread's frame through a struct on the C stack."""
    frame_owner: int | None = None
    code_instructions: int | None = None
    """None where a frame holds the index of its instruction, and not a pointer to it."""
    instruction_unit: int = 1
    line_format: LineFormat = "lnotab"
    generator_ended: int | None = None
    """The first `gi_frame_state` of an ended generator. None where it only points to its frame."""
    type_shared_keys: int = 0
    managed_dict: Literal["two pointers", "tagged pointer", "inline values"] | None = None
    values_header: int = 0
    keys_have_kinds: bool = False
    """A dict's keys give their size as a logarithm, and leave out the hashes of strings."""
    ascii_text: int = 48
    other_text: int = 72
    tuple_items: int = 24
    tagged_int_size: bool = False
    range_keeps_start: bool = True
    indexed_loops: bool = False
    """A `for` over a sequence stacks the sequence and an index, and makes no iterator."""
    gil_per_interpreter: bool = False
    collector_per_interpreter: bool = True
    debug_offsets: bool = False
    """The runtime itself gives `runtime_interpreters` and `interpreter_threads`."""
    debug_collecting: tuple[int, ...] = ()
    """Which of those offsets add up to `collecting`."""


_3_8 = Layout(
    version=8,
    runtime_interpreters=32,
    interpreter_threads=8,
    gil=1152,
    collecting=544,
    collector_per_interpreter=False,
    thread_frame=24,
    thread_id=176,
    frame_caller=24,
    frame_code=32,
    frame_globals=48,
    frame_instruction=104,
    frame_slots=360,
    code_file=104,
    code_qualified_name=112,
    code_first_line=40,
    code_line_table=120,
    code_stack_size=32,
    code_names=(72, 88, 80),
    code_constants=56,
    generator_frame=16,
)
_3_9 = replace(_3_8, version=9, gil=352, collecting=816, collector_per_interpreter=True)
_3_10 = replace(
    _3_9,
    version=10,
    frame_instruction=96,
    frame_slots=352,
    instruction_unit=2,
    line_format="linetable",
)
_3_11 = Layout(
    version=11,
    runtime_interpreters=40,
    interpreter_threads=16,
    gil=360,
    collecting=848,
    thread_frame=56,
    thread_id=160,
    frame_caller=48,
    frame_code=32,
    frame_globals=8,
    frame_instruction=56,
    frame_slots=72,
    code_file=112,
    code_qualified_name=128,
    code_first_line=72,
    code_line_table=136,
    code_stack_size=68,
    code_names=(96,),
    code_constants=24,
    generator_frame=80,
    cframe_frame=8,
    frame_owner=69,
    code_instructions=184,
    line_format="locations",
    generator_ended=1,
    type_shared_keys=872,
    managed_dict="two pointers",
    keys_have_kinds=True,
)
_3_12 = replace(
    _3_11,
    version=12,
    interpreter_threads=72,
    gil=384,
    collecting=312,
    thread_id=144,
    frame_caller=8,
    frame_code=0,
    frame_globals=24,
    code_first_line=68,
    code_stack_size=64,
    generator_frame=72,
    cframe_frame=0,
    frame_owner=70,
    code_instructions=192,
    type_shared_keys=880,
    ascii_text=40,
    other_text=56,
    managed_dict="tagged pointer",
    tagged_int_size=True,
    range_keeps_start=False,
    gil_per_interpreter=True,
)
_3_13 = replace(
    _3_12,
    version=13,
    gil=16,
    collecting=7600,
    thread_frame=72,
    thread_id=160,
    cframe_frame=None,
    code_instructions=200,
    managed_dict="inline values",
    values_header=8,
    debug_offsets=True,
    debug_collecting=(10, 72),
)
_3_14 = replace(
    _3_13,
    version=14,
    frame_slots=80,
    frame_owner=74,
    code_instructions=208,
    tuple_items=32,
    debug_collecting=(11, 82),
)
_3_15 = replace(
    _3_14,
    version=15,
    thread_id=184,
    generator_ended=5,
    type_shared_keys=888,
    indexed_loops=True,
    collecting=7512,
    debug_collecting=(11, 95),
)

LAYOUTS = {each.version: each for each in (_3_8, _3_9, _3_10, _3_11, _3_12, _3_13, _3_14, _3_15)}
