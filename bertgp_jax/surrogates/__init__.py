"""Cheap stand-ins for simulation: phenotypes, nearest neighbours and the encoder."""
