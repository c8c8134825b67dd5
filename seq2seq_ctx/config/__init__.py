"""Settings: their defaults, their checks and how files and flags combine."""
