"""In-context learning through a chat server."""
