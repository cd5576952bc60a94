"""The limits that options are checked against before any work starts."""

WIDEST_WINDOW = 8
# The search packs a pattern of classes into one 64-bit key.
MOST_CLASSES, WIDEST_SEARCH_WINDOW = 2048, 4
LONGEST_TOKEN = 1000  # characters
LARGEST_DOCUMENT, DEEPEST_NESTING = 10_000_000, 32  # of a job file, a grid file or a request
MOST_FACTORS, MOST_CELLS = 12, 100_000_000
MOST_COMPONENTS = 2**MOST_FACTORS
