"""Counting the work of a program. One back end a module, behind `backend.Backend`."""
