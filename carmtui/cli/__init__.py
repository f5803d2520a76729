"""The command line. It parses, calls the work and prints."""
