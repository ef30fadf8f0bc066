"""The one error that reaches the user."""


class UserError(Exception):
    """A bad target, file or request. Its text is one sentence that names the cause."""
