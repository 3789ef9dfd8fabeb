"""Preregistered plans, run over many topics on one machine or a cluster."""
