"""For users with data of their own: is it sound, which method to trust, and labels for the rest."""
