"""The packaged methods. Each file has a method's functions, its settings and its `PLUGINS`."""
