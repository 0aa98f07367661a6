"""The tool `NAME__request` of each Http connection whose writes need approval, and how Http nodes call it."""
