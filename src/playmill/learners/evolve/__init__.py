"""Neuroevolution: the genetic algorithm of AI Learns To Drive, and an evolution strategy."""
