"""A folder for each kind of problem, with its model, task, files, pages and commands."""
