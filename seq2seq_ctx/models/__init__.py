"""The act classifier and the reply model."""
