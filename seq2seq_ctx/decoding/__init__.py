"""Search over a step callback; knows nothing about the model."""
