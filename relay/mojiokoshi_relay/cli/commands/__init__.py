"""The commands, alone or with their close kin in a module. Each only parses and prints."""
