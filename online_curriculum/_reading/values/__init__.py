"""From a row's cells to an observation: numbers, times, categories, classes and gaps."""
