"""Whole analyses and their output folders."""
