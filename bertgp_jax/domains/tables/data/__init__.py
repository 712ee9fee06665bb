"""From a file or an array to the inputs and the target that a search sees."""
