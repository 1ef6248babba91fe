"""Short runs whose every bit must be the same on each device."""
