"""Model folders, exports and the objects that reply."""
