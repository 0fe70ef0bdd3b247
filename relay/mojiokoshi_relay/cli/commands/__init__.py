"""One module for each command, named as it is typed. Each only parses and prints."""
