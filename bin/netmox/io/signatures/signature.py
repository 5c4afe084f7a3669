from dataclasses import dataclass
from pathlib import Path

ACTIVATING, REPRESSING = "activating", "repressing"  # pySCENIC's labels, in a signature's context.


@dataclass(frozen=True)
class Signature:
    """A named set of weighted genes, such as a module or a regulon."""

    name: str
    weights: dict[str, float]
    tf: str
    context: tuple[str, ...] = ()
    """Labels of its origin: its sign, and the rule that built a module or the logo file of a regulon's motif."""
    score: float = 0.0
    nes: float = 0.0

    @property
    def motif(self) -> str:
        """The regulon's most enriched motif, or ''."""
        return next((label.removesuffix(".png") for label in self.context if label.endswith(".png")), "")


def get_format_suffix(path: Path) -> str:
    """Return the lower-case suffix that selects the format of `path`, which is the one before any .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix
