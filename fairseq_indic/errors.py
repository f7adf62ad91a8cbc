"""The exception type for invalid input and invalid settings."""


class UserError(Exception):
    """An error in the user's input or configuration. The message names the cause and the fix."""
