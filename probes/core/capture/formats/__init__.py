"""Reading a captured request, with one file for each format. Import reads curl commands with the same parser."""
