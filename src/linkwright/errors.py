"""The one family of errors. Each message says what was found, where, and what to do."""


class LinkwrightError(Exception):
    """A fault that the user can mend. The command line prints it and exits with 2."""


class InputError(LinkwrightError):
    """A file, table or value cannot be used."""


class SpecError(LinkwrightError):
    """A spec or an option is wrong."""


class ModelError(LinkwrightError):
    """A model cannot be fitted or reused."""


class RunError(LinkwrightError):
    """A run folder cannot be read or written."""
