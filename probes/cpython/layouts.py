"""Where each version of 64-bit CPython keeps the fields that we read, in bytes, from its headers.

To add a version, add a row. tests/probes/test_objects.py checks every interpreter that it finds.
"""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Layout:
    version: int
    """The minor one."""
    runtime_interpreters: int
    interpreter_threads: int
    """From 3.13 the runtime gives this offset and the last itself."""
    thread_frame: int
    frame_caller: int
    frame_code: int
    frame_globals: int
    frame_instruction: int
    frame_slots: int
    code_file: int
    """The function's name follows it."""
    code_first_line: int
    code_line_table: int
    code_stack_size: int
    code_names: tuple[int, ...]
    """The tuples that name a frame's slots, in the slots' order."""
    generator_frame: int
    cframe_frame: int | None = None
    """3.11 and 3.12 reach a thread's frame through a struct on the C stack."""
    frame_owner: int | None = None
    code_instructions: int = 0
    type_shared_keys: int = 0
    ascii_text: int = 48
    other_text: int = 72


_3_8 = Layout(
    version=8,
    runtime_interpreters=32,
    interpreter_threads=8,
    thread_frame=24,
    frame_caller=24,
    frame_code=32,
    frame_globals=48,
    frame_instruction=104,
    frame_slots=360,
    code_file=104,
    code_first_line=40,
    code_line_table=120,
    code_stack_size=32,
    code_names=(72, 88, 80),
    generator_frame=16,
)
_3_11 = Layout(
    version=11,
    runtime_interpreters=40,
    interpreter_threads=16,
    thread_frame=56,
    frame_caller=48,
    frame_code=32,
    frame_globals=8,
    frame_instruction=56,
    frame_slots=72,
    code_file=112,
    code_first_line=72,
    code_line_table=136,
    code_stack_size=68,
    code_names=(96,),
    generator_frame=80,
    cframe_frame=8,
    frame_owner=69,
    code_instructions=184,
    type_shared_keys=872,
)
_3_12 = replace(
    _3_11,
    version=12,
    interpreter_threads=72,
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
)
_3_13 = replace(_3_12, version=13, thread_frame=72, cframe_frame=None, code_instructions=200)

LAYOUTS = {
    each.version: each
    for each in (
        _3_8,
        replace(_3_8, version=9),
        replace(_3_8, version=10, frame_instruction=96, frame_slots=352),
        _3_11,
        _3_12,
        _3_13,
        replace(_3_13, version=14, frame_slots=80, frame_owner=74, code_instructions=208),
    )
}
