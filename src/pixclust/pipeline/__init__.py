"""The steps that every job shares: open images, fit a model, and label the pixels."""
