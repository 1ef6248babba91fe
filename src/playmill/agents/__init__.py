"""Things that choose actions: networks, bots and plain functions."""
