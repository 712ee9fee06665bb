"""The flexible job shop. Its simulator takes priority functions, and knows no genome."""
