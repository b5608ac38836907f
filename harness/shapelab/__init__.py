"""Everything under test, and everything that drives it."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shapelab.audit import audit
else:
    from shapelab import audit  # the package, which can be called as its function of the same name

__all__ = ["audit"]
