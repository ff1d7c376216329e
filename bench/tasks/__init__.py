"""Scores agents on small tasks. docs/tasks.md gives the method."""
