"""The two ways to run a Stan program, behind one interface of arrays."""
