"""What a rule has priced, before it is known whether that makes a finding."""

from msgspec import Struct

from trainmon.schema.report import Finding, Kind


class Loss(Struct, frozen=True):
    finding: Finding
    margin: float = 0.0
    """Half a 95% interval of its cost."""
    removable: float = 1.0
    """The part of its cost that its remedy removes."""
    fails_in: float | None = None
    """Seconds to a coming failure, infinite if unknown. That is reported whatever it costs."""

    @property
    def kind(self) -> Kind:
        return self.finding.kind

    @property
    def cost(self) -> float:
        return self.finding.cost

    def saves(self, margins: float = 0.0) -> float:
        """The share of the time that its remedy saves, with the cost so many margins higher."""
        return self.removable * (self.cost + margins * self.margin)
