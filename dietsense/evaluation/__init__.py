"""Metrics, intervals, figures and reports, for both modalities."""
