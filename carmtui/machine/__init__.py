"""What the machine is, and where threads should run on it."""
