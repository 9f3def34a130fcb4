"""Clustering methods. They know only points and weights."""
