"""Comparing labels with the truth, and with the labels of another date."""
