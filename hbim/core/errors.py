"""The one exception that users are meant to see."""


class HbimError(Exception):
    """A fault in the user's input or request. The message gives its cause and its remedy."""
