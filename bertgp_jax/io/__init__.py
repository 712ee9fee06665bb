"""Files, cells, tables and pages. Nothing here knows a domain."""
