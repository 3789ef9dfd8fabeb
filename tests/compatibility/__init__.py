"""Compatibility with release 0.3.1, tested through the public interface only."""
