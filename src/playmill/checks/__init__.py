"""Checks that ship with Playmill: the game checker and the benchmarks."""
