"""Fitting the weights with which `regions` merges."""
