"""The errors that callers are expected to handle."""


class InputError(ValueError):
    """Bad input. The message names the place and the cause, and is fit to show as it is."""


class Untranslatable(InputError):
    """An expression has a part with no meaning as a term. Whatever was claimed of it is unknown."""


class InternalError(RuntimeError):
    """The validator contradicted itself. No verdict from the same run should be trusted."""


class TooLarge(ArithmeticError):
    """A value or a text is past a stated limit, so it was not computed."""
