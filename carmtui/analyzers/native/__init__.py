"""Running a program as it is, and timing it.

A small process of ours, the keeper, is the program's parent. It has nothing else to do, so it
sees the exit at once, and it ends the program's processes if we die. To start quickly it imports
only this package and the standard library.
"""
