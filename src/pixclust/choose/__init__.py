"""The rules that choose the number of classes."""
