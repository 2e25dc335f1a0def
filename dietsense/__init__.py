"""Tell what people eat, from photos and from sound."""

__version__ = "0.8.0"
