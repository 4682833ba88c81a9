"""The results folder: its tables, how they are written and read, and their metrics."""
