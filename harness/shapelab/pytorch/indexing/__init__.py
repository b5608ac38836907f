"""Inductor's index arithmetic."""
