"""Finding the reply in a captured response, and writing the code that reads it."""
