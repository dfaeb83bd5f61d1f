"""A trial's design, as the user states it."""

from dataclasses import dataclass

from sojourn.errors import DataError
from sojourn.wording import Option


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """What the user states of a trial. `api.trial.trial` describes each field."""

    arm: str | None = None
    control: object = None
    start: object = None
    end: object = None
    strata: tuple[str, ...] = ()
    baseline: str | None = None
    baseline_length: float | None = None
    min_baseline: float | None = None
    washout: object = None
    delayed_start: object = None
    date_order: str | None = None
    spells: bool = True
    seed: int = 0

    @property
    def roles(self) -> list[str]:
        """Whatever may name a column that is no outcome."""
        stated = self.arm, self.baseline, self.start, self.end, self.washout, self.delayed_start
        return [*self.strata, *(each for each in stated if isinstance(each, str))]

    def refuse(self, kind: str, *names: str) -> None:
        """Refuse options that belong to the other kind of trial."""
        for name in names:
            if getattr(self, name) is not None:
                raise DataError(
                    "{option} does not apply to a trial of {kind}.",
                    code="spare-option",
                    option=Option(name),
                    kind=kind,
                )


def no_arm(columns: list[str]) -> DataError:
    """The error that asks which of these columns holds the arms."""
    option = Option.among("arm", columns)
    return DataError("Name the column of arms, as in {option}.", code="no-arm", option=option)
