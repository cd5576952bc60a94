"""Figures of the jobs on word classes."""
