"""Plans one shop's orders, and writes the plan's pages and workbooks."""
