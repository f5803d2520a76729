"""The roofline model: plain records and pure functions. Imports nothing else of ours."""
