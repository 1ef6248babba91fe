"""Proximal policy optimisation (Schulman and others, 2017), for one player or for self-play."""
