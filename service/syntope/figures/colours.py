"""Every colour that a figure uses, and the colour that stands for it on a dark page."""

PAPER = "#ffffff"
INK = "#1f2933"
QUIET = "#52606d"
FAINT = "#7b8794"
PALE = "#c3cad2"
GRID = "#edf0f3"
SHADE = "#08458f"  # of a heat map, whose cells differ in opacity
LIGHT_BLUE = "#8fc1e3"
LIGHT_ORANGE = "#f0a15f"
# Okabe and Ito's colours, which colour-blind readers can tell apart, with grey for their yellow.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#8c8c8c", "#000000"]
BLUE, ORANGE, GREEN, _, _, SKY, GREY, BLACK = COLOURS

# The other colours show well on either ground.
IN_THE_DARK = {
    PAPER: "#1e252d",
    INK: "#e4e9ee",
    QUIET: "#a9b4c0",
    FAINT: "#8793a0",
    PALE: "#5a6673",
    GRID: "#2f3943",
    SHADE: "#6cb4ee",
    LIGHT_BLUE: "#2b5f88",
    LIGHT_ORANGE: "#a35a1c",
    BLUE: "#3d9be9",
    ORANGE: "#f0742a",
    SKY: "#a8e2f7",
    BLACK: "#ffffff",
}
