"""Where a table starts, what separates its cells and what its columns are called."""
