"""The tool policy, its allowlists and its traces, in the admin."""
