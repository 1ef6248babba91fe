"""The learning algorithms, and the maths that they share."""
