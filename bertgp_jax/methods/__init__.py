"""Methods, as compositions over the generation step."""
