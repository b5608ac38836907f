"""Thin commands over the library. Heavy imports stay inside them, so that `--help` is quick."""
