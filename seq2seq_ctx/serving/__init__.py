"""A REST server and a chat page, which reach a model only through its export."""
