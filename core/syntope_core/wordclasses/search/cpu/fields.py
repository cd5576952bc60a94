"""Reading and sorting the fields of a key, in kernels. `search.alphabet` describes a key."""

from syntope_core.compiled import inlined


@inlined
def field(key: int, position: int, bits: int) -> int:
    """The class at a position of a pattern."""
    return (key >> (bits * position)) & ((1 << bits) - 1)


@inlined
def sorted_fields(key: int, width: int, bits: int) -> int:
    """The key of a pattern's bag: its `width` fields in ascending order. The width is at most 4."""
    # With all higher bits set, the unused fields are the largest, and so stay last.
    key |= -1 << (bits * width)
    a, b = field(key, 0, bits), field(key, 1, bits)
    c, d = field(key, 2, bits), field(key, 3, bits)
    # A sorting network for four values, which needs no branch.
    a, b, c, d = min(a, b), max(a, b), min(c, d), max(c, d)
    a, c, b, d = min(a, c), max(a, c), min(b, d), max(b, d)
    b, c = min(b, c), max(b, c)
    return (a | b << bits | c << 2 * bits | d << 3 * bits) & ((1 << bits * width) - 1)
