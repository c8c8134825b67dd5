"""Mistakes that a user can put right. Commands print them as a message, with no traceback."""


class UserError(Exception):
    """The message names the cause and the way out."""


class ConfigError(UserError):
    """A setting is unknown, out of range or at odds with another."""


class DataError(UserError):
    """A corpus or an input file is missing or malformed."""


class ModelError(UserError):
    """A model folder or an export is missing, damaged or in use."""
