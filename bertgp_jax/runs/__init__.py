"""From a config to a finished run: settings, run folders and checkpoints."""
