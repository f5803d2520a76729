"""The colours of the terminal."""

from carmtui.plot.figure import Colour

# Mid tones, which show on a dark background and on a light one.
PALETTE: dict[Colour, str] = {
    "green": "#3fbf6f",
    "blue": "#38a8f0",
    "violet": "#a883f5",
    "orange": "#f5803c",
    "gold": "#dfae24",
    "pink": "#f562a5",
    "teal": "#25c2bd",
    "red": "#f2555a",
    "grey": "#929baa",
}
FAINT = "#5c6370"
