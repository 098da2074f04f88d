"""The path by which released migrations name these fields."""

from probes.db.fields import AnyJSON, AnyText

__all__ = ["AnyJSON", "AnyText"]
