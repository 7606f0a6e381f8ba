"""Runs a state tree's Python for one job of zester. It needs Python 3.6 and only the standard library."""
