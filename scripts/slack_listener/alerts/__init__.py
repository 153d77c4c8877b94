"""Folding an alert that repeats into the investigation of the first."""
