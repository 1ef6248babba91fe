"""Tracks: their file formats, the built-in ones, and the geometry that all of them become."""
