"""Many runs from one command: the plan, its workers, and the report."""
