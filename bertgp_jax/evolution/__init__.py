"""The one generation step and its parts. A genome is any pytree."""
