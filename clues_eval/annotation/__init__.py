"""The web application that measures a human baseline: annotators see what a method sees, in a browser."""
