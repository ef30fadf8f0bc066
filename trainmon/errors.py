"""The one error that reaches the user."""

import errno


class UserError(Exception):
    """A bad target, file or request. Its text is one sentence that names the cause."""


def reason_of(error: OSError) -> str:
    return (error.strerror or "unknown error").lower()


def cannot_write(what: object, error: OSError) -> str:
    reason = "its folder does not exist" if error.errno == errno.ENOENT else reason_of(error)
    return f"Cannot write {what}: {reason}"
