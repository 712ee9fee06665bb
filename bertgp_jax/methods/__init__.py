"""The packaged methods. A file has the operators, their settings, and its `PLUGINS`."""
