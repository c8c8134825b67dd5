"""The commands: each parses its flags and makes one library call."""
