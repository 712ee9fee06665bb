"""From one shop's orders to a plan, and its pages and workbooks."""
