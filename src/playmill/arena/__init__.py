"""Judging agents."""
