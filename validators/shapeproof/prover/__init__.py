"""The rungs, and the ladder that orders them."""
