"""The names in a run folder that its readers share with its writers."""

CONFIG, METRICS = "config.toml", "metrics.jsonl"
EPISODES = "episodes.jsonl"
"""A live game's events."""
GENERATIONS = "generations"
"""Evolution's earlier winners, as agent files named by their generation."""
