"""Reading and writing the formats of files. Nothing here needs Django, so a parser can run in a process of its own."""
