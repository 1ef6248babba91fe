"""The pages: `watch`, `play` and `serve`. Each is a few routes over the Python API."""
