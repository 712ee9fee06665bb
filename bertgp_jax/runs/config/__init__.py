"""Configs: their keys, their plug-ins, and the task and recipe that they stand for."""
