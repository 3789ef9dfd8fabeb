"""The account of what was read, used and excluded."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

_MAX_LISTED_SOURCES = 10


@dataclass(frozen=True)
class Account:
    """Every file, row and trial of the input, as used or as excluded for a reason.

    `rows_read` equals `rows_used` plus the sum of `rows_excluded`, and likewise for trials. The
    trials are those in the used rows; a row of counts, or of a survey export, holds many.

    Attributes:
        sources: The names of the files that were used.
        skipped_sources: The reason for each file or sheet that was not used, by its name.
        rows_excluded, trials_excluded: Counts by reason.
        notes: What was inferred. Unlike the names of files, they identify no participant.
    """

    sources: tuple[str, ...] = ()
    skipped_sources: Mapping[str, str] = field(default_factory=dict)
    rows_read: int = 0
    rows_used: int = 0
    rows_excluded: Mapping[str, int] = field(default_factory=dict)
    trials_read: int = 0
    trials_used: int = 0
    trials_excluded: Mapping[str, int] = field(default_factory=dict)
    participants_read: int = 0
    participants_used: int = 0
    notes: tuple[str, ...] = ()

    def format_lines(self, include_names: bool = True) -> list[str]:
        """Without `include_names`, no file or sheet is named, as it may identify a participant."""
        lines = []
        if self.sources:
            origin = f" from {len(self.sources):,} files" if len(self.sources) > 1 else ""
            usage = _format_usage(self.rows_used, self.rows_excluded) if self.rows_excluded else ""
            lines.append(f"Read {self.rows_read:,} rows{origin}{usage}.")
        for reason in dict.fromkeys(self.skipped_sources.values()):
            names = [name for name, value in self.skipped_sources.items() if value == reason]
            listed = ", ".join(names[:_MAX_LISTED_SOURCES])
            if len(names) > _MAX_LISTED_SOURCES:
                listed += f" and {len(names) - _MAX_LISTED_SOURCES:,} more"
            lines.append(
                f"Skipped {len(names):,} ({reason}){f': {listed}' if include_names else ''}."
            )
        if self.trials_read:
            usage = _format_usage(self.trials_used, self.trials_excluded)
            participants = f"{self.participants_used:,} of {self.participants_read:,} participants"
            lines.append(f"{self.trials_read:,} trials{usage}. {participants} used.")
        return [*lines, *self.notes]

    def to_record(self) -> dict[str, Any]:
        return asdict(self) | {"sources": list(self.sources), "notes": list(self.notes)}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        return cls(
            **{**record, "sources": tuple(record["sources"]), "notes": tuple(record["notes"])}
        )

    def __str__(self) -> str:
        return "\n".join(self.format_lines())


def _format_usage(used_count: int, excluded: Mapping[str, int]) -> str:
    if not excluded:
        return ", all used"
    reasons = "; ".join(f"{reason}: {count:,}" for reason, count in excluded.items())
    return f": {used_count:,} used, {sum(excluded.values()):,} excluded ({reasons})"
