"""Prepared corpora and the batches made from them."""
