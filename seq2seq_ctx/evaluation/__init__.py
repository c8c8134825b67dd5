"""Measures of models and of their replies, and the report that shows them."""
