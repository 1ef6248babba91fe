"""Dreamer's networks, and the agent that plays them."""
