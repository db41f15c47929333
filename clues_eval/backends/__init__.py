"""All that knows a model's architecture, a device or a server."""
