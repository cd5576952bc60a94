"""Splitting tokenised text into lines and tokens, and numbering its distinct forms.

Every byte of a corpus goes through these loops, so they avoid branches that cannot be predicted.
A form is found again by its *key*, in a table with open addressing. The key of a form of up to
seven bytes is those very bytes, so most tokens are never compared with anything else.
"""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from syntope_core.arrays import Bools, Bytes, Int32s, Int64s, UInt64s, frozen
from syntope_core.compiled import inlined, kernel, mix, table_size

_Offsets = NDArray[np.uint32]
_SPACE = ord(" ")
_LINE_END = ord("\n")
# Whether each character is white space, up to the last that can start with the byte 0xE3.
_IS_SPACE = frozen([chr(code).isspace() for code in range(0x4000)], np.bool_)
_BLOCK = 64  # bytes that are searched for such spaces at once
_LONG_FORM = np.uint64(1 << 63)  # marks a key that is a hash, which other forms may share


def split(data: bytes, tokens_for_a_form: int = 16) -> tuple[pa.DictionaryArray, Int64s]:
    """The tokens of valid UTF-8 text, and the number of tokens on each line that has any.

    Lines end with LF. Unicode's white space and ASCII's control characters separate tokens.
    At first there is room for a new form in every `tokens_for_a_form`, and too little costs time.
    """
    text = np.full(len(data) + 8, _LINE_END, np.uint8)
    if len(text) >= 2**32:
        raise MemoryError("a text of over 4 GB cannot be split at once")
    text[: len(data)] = np.frombuffer(data, np.uint8)
    if not data.isascii():
        _blank_wide_spaces(text, _IS_SPACE)

    edges = np.empty(len(text), np.uint32)
    edges_at_line_end = np.empty(len(text) + 1, np.uint32)
    n_edges, n_lines = _find_edges(text, edges, edges_at_line_end)
    lengths = np.diff(edges_at_line_end[:n_lines].astype(np.int64) // 2, prepend=0)
    return _numbered(text, edges[:n_edges], tokens_for_a_form), lengths[lengths > 0]


def _numbered(text: Bytes, edges: _Offsets, tokens_for_a_form: int) -> pa.DictionaryArray:
    """The tokens between pairs of edges, as numbers of forms in the order of their first use."""
    eight_bytes_at: UInt64s = np.ndarray(len(text) - 7, "<u8", text, strides=(1,))
    form_of_token = np.empty(len(edges) // 2, np.int32)
    spellings = np.empty(len(text), np.uint8)
    room = max(len(form_of_token) // tokens_for_a_form, min(len(form_of_token), 4096))
    n_forms = -1
    while n_forms < 0:
        slots = np.zeros(table_size(room), np.int32)
        keys = np.empty(len(slots) // 2, np.uint64)
        offsets = np.zeros(len(keys) + 1, np.int64)
        n_forms = _number(
            text, eight_bytes_at, edges, slots, keys, offsets, spellings, form_of_token
        )
        room = 4 * len(keys)
    buffers = pa.py_buffer(offsets[: n_forms + 1]), pa.py_buffer(spellings[: offsets[n_forms]])
    forms = pa.LargeStringArray.from_buffers(n_forms, *buffers)
    return pa.DictionaryArray.from_arrays(form_of_token, forms, safe=False)


@inlined
def _may_start_space(byte: np.uint8) -> bool:
    """Whether a byte can be the first of a white space beyond ASCII."""
    return bool((byte == 0xC2) | (byte == 0xE1) | (byte == 0xE2) | (byte == 0xE3))


@kernel
def _blank_wide_spaces(text: Bytes, is_space: Bools) -> None:
    """Overwrite each white space of two or three bytes with as many plain spaces."""
    end = np.uint64(len(text) - 2)
    for start in range(np.uint64(0), end, np.uint64(_BLOCK)):
        stop = min(start + np.uint64(_BLOCK), end)
        has_candidate = np.uint8(0)
        for at in range(start, stop):  # this loop is vectorised, and rules out most blocks
            has_candidate |= np.uint8(_may_start_space(text[at]))
        for at in range(start, stop if has_candidate else start):
            first = np.int64(text[at])
            if _may_start_space(text[at]):
                second = np.int64(text[at + np.uint64(1)])
                third = np.int64(text[at + np.uint64(2)])
                of_three = (first & 15) << 12 | (second & 63) << 6 | third & 63
                if is_space[second if first == 0xC2 else of_three]:
                    for i in range(2 if first == 0xC2 else 3):
                        text[at + np.uint64(i)] = _SPACE


@kernel
def _find_edges(text: Bytes, edges: _Offsets, edges_at_line_end: _Offsets) -> tuple[int, int]:
    """Find where tokens start and end. Returns the numbers of edges and of line ends.

    edges              [2 · tokens]: each token's start, and then its end
    edges_at_line_end  [line ends]: how many edges there are up to each
    """
    n_edges = n_lines = was_in_token = np.uint64(0)
    for at in range(np.uint64(len(text))):
        byte = text[at]
        is_in_token = np.uint64(byte > _SPACE)
        edges[n_edges] = at  # it is overwritten, unless it counts
        n_edges += is_in_token ^ was_in_token
        was_in_token = is_in_token
        edges_at_line_end[n_lines] = n_edges
        n_lines += np.uint64(byte == _LINE_END)
    return int(n_edges), int(n_lines)


@kernel
def _number(
    text: Bytes,
    eight_bytes_at: UInt64s,
    edges: _Offsets,
    slots: Int32s,
    keys: UInt64s,
    offsets: Int64s,
    spellings: Bytes,
    form_of_token: Int32s,
) -> int:
    """Fill the arrays from `slots` on. Returns the number of forms, or -1 if they do not fit.

    eight_bytes_at  [bytes]: the text from each offset on, as one number
    slots           [a power of two]: 0, or one more than the number of a form
    keys            [room]: each form's key
    offsets         [room + 1]: where each form starts in `spellings`
    form_of_token   [tokens]
    """
    one, eight = np.uint64(1), np.uint64(8)
    mask = np.uint64(len(slots) - 1)
    n_forms = 0
    for token in range(np.uint64(len(form_of_token))):
        start = np.uint64(edges[token + token])
        size = np.uint64(edges[token + token + one]) - start
        is_long = size >= eight
        if is_long:
            key = eight_bytes_at[start + size - eight]
            for at in range(start, start + size - eight, eight):
                key = mix(key) + eight_bytes_at[at]
            key |= _LONG_FORM
        else:
            key = eight_bytes_at[start] & ((one << size * eight) - one)

        slot = mix(key) & mask
        while slots[slot]:
            form = np.uint64(slots[slot] - 1)
            is_same = keys[form] == key
            if is_same and is_long:
                is_same = np.uint64(offsets[form + one] - offsets[form]) == size
                if is_same:
                    for i in range(size):
                        is_same &= spellings[np.uint64(offsets[form]) + i] == text[start + i]
            if is_same:
                break
            slot = (slot + one) & mask

        if not slots[slot]:
            if n_forms == len(keys):
                return -1
            keys[n_forms] = key
            offsets[n_forms + 1] = offsets[n_forms] + np.int64(size)
            for i in range(size):
                spellings[np.uint64(offsets[n_forms]) + i] = text[start + i]
            n_forms += 1
            slots[slot] = n_forms
        form_of_token[token] = slots[slot] - 1
    return n_forms
