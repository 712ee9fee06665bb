"""The flexible job shop. It takes priority functions and knows nothing of trees."""
