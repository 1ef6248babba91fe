"""A stand-in for a live game: the racing simulator in a window, in real time, sending Horizon's packets."""
