"""The terminal application. Screens only display and dispatch."""
