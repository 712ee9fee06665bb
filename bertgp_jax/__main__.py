"""`python -m bertgp_jax` is `bertgp`."""

import sys

from bertgp_jax.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
