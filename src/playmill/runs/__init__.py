"""Training runs: their configuration, their folder, and the one loop that drives any learner."""
