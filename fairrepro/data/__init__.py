"""Cohorts, their encoding, the named datasets and synthetic data."""
