"""In-context learning with a generative model, on this machine or on a server."""
