"""What the jobs return, and the pictures and tables that follow from it."""
