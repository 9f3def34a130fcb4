"""The areas that measure features and flattening."""
