"""What the rules have decided so far."""

from dataclasses import dataclass, field


@dataclass
class Draft:
    """Roles that would work. With any `faults`, the table is refused, and these roles become the advice."""

    features: list[int]
    label: int | None = None
    notes: list[str] = field(default_factory=list)  # what was left out, or is in doubt
    faults: list[str] = field(default_factory=list)
    to_ignore: list[int] = field(default_factory=list)  # what the advice adds to --ignore
