"""Planning, running, storing and reloading cells."""
