"""Finding where the reply is in a captured response, and saying that as the data that the reader takes."""
