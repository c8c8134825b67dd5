"""Puts each Keras model together with the vocabularies that turn text into its inputs."""
