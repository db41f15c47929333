"""The leaderboards: how a run becomes an entry, how an entry is checked, and the tables that are built from entries."""
