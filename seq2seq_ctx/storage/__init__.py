"""Model folders, checkpoints and their formats, on a disk or in a bucket."""
