"""Plug-ins that only the studies use."""
