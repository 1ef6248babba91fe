"""Playmill's games and agents, in other libraries' terms."""
