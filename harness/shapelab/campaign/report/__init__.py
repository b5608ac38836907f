"""A store as one HTML page for people, and as JUnit XML for CI."""

from shapelab.campaign.report.digest import digest_of
from shapelab.campaign.report.junit import as_junit
from shapelab.campaign.report.page import as_page

__all__ = ["as_junit", "as_page", "digest_of"]
