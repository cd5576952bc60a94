"""The limits that options are checked against before any work starts."""

WIDEST_WINDOW = 8  # symbols in a window that is counted or scored

# The search packs a window's pattern of classes into one 64-bit key, which bounds both of these.
MOST_CLASSES = 2048
WIDEST_SEARCH_WINDOW = 4

# The sample of a corpus that a tagger learns from, and by default a pretrained model's fit.
SAMPLE_TOKENS = 100_000
# Tokens. A longer sentence is sampled and corrected in parts, as in a corpus with no line ends.
LONGEST_PASSAGE = 200
MOST_TAGS = 500  # of a tagger, whose memory grows with its tags times its words

LONGEST_TOKEN = 1000  # characters; a longer token is replaced by a placeholder

# For a job file, a grid file or a request, so that a small file cannot take all the memory.
LARGEST_DOCUMENT = 10_000_000  # bytes
DEEPEST_NESTING = 32

# For a grid of embeddings. Every subset of its factors is a component.
MOST_FACTORS = 12
MOST_CELLS = 100_000_000
MOST_CELLS_OF_TOKENS = 2_000_000  # that have a token; one worker holds a layer of their vectors
# In the place that has fewer words. Their fit inverts a matrix with a row for each.
MOST_WORDS_OF_PHRASES = 4096
MOST_COMPONENTS = 2**MOST_FACTORS
