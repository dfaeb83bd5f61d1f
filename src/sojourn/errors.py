"""What Sojourn raises and warns."""

from typing import Any, Self

from sojourn.wording import Message, Option


class DataError(ValueError):
    """Input that cannot be used. The message names the cause and the remedy.

    With a `code`, the message is a template that `wording.Message` fills with the values, as in
    `DataError("Give {--end}.", code="no-end")`. Without one it is a finished sentence.

    Attributes:
        code: The kind of fault, such as "date-order", or None.
        values: What the message is about, such as the `row` and the `column`.
        options: The options that would settle it, each with a `name`, a `value` and `choices`.
    """

    def __init__(self, message: str = "", /, *, code: str | None = None, **values: Any) -> None:
        super().__init__(message if code is None else Message(message, **values))
        self.code, self.values = code, values

    @property
    def options(self) -> tuple[Option, ...]:
        return self.args[0].options if isinstance(self.args[0], Message) else ()

    def within(self, place: object) -> Self:
        """The same error, said to be in this file."""
        error = type(self)(Message("In {place}: {fault}", place=str(place), fault=self.args[0]))
        error.code, error.values = self.code, self.values
        return error


class ModelError(DataError):
    """A model that is ill-formed, or that the chosen engine cannot fit."""


class FitWarning(UserWarning):
    """A fit that finished but should not be taken at face value."""
