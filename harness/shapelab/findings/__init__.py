"""What a finding is: its identity, its site, and the script that shows it."""

from shapelab.findings.finding import Finding, Kind
from shapelab.findings.site import Site

__all__ = ["Finding", "Kind", "Site"]
