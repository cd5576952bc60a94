"""Figures of the jobs that need both word classes and a model."""
