"""Users' files as rows of named values: read as they were saved, and written as they ask."""
