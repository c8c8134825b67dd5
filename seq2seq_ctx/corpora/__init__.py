"""Readers that turn corpus files into dialogues of raw text."""
