"""Campaigns: judging programs, shrinking what fails, running shards, and keeping findings across nights."""
