"""A small synthetic study, and both pipelines run on it."""

from dietsense.demo.running import SYNTHETIC_NOTE, run_demo

__all__ = ["SYNTHETIC_NOTE", "run_demo"]
