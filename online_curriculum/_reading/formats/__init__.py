"""From a file's bytes to rows of raw cells. Each format has a module, which `opening` chooses."""
