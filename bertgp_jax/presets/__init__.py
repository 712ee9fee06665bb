"""The packaged configs. Each module has a `get_config`, and states only its differences."""
