"""Reading and writing files, tables and HTML pages, for every domain."""
