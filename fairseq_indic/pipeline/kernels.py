"""`str.split` and a hash table fused in one numba kernel, which allocates a string only for each word type."""

import numpy as np

from fairseq_indic.jit import compile_kernel

_SPACE = 32
_FNV_OFFSET, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)


def index_word_types(text: str) -> tuple[list[str], np.ndarray]:
    """Return the word types of `text`, which must end with a space, and the type index of each running word."""
    encoded = np.frombuffer(text.encode(), np.uint8)
    max_words = int(np.count_nonzero(encoded == _SPACE))
    hash_table = np.zeros(1 << (max_words + max_words // 2).bit_length(), np.uint32)
    type_bytes, type_offsets = np.empty_like(encoded), np.zeros(max_words + 1, np.uint32)
    type_indices = np.empty(max_words, np.int64)
    type_count, word_count = _index_words(encoded, hash_table, type_bytes, type_offsets, type_indices)
    return type_bytes[: type_offsets[type_count]].tobytes().decode().split(" ")[:-1], type_indices[:word_count]


@compile_kernel(nogil=True)
def _index_words(
    text: np.ndarray, hash_table: np.ndarray, type_bytes: np.ndarray, type_offsets: np.ndarray, type_indices: np.ndarray
) -> tuple[int, int]:
    """`hash_table` stores type indices plus one. `type_bytes` receives each new type with its trailing space."""
    word_count = type_count = start = 0
    while start < len(text):
        word_hash, end = _FNV_OFFSET, start
        while text[end] != _SPACE:
            word_hash = (word_hash ^ text[end]) * _FNV_PRIME
            end += 1
        if end > start:
            slot, length = np.int64(word_hash ^ word_hash >> np.uint64(32)) & (len(hash_table) - 1), end + 1 - start
            while hash_table[slot]:
                # The trailing spaces are compared too, so the loop stays within both words.
                type_start, matched = type_offsets[hash_table[slot] - 1], 0
                while matched < length and type_bytes[type_start + matched] == text[start + matched]:
                    matched += 1
                if matched == length:
                    break
                slot = (slot + 1) & (len(hash_table) - 1)
            if not hash_table[slot]:
                for offset in range(length):
                    type_bytes[type_offsets[type_count] + offset] = text[start + offset]
                type_offsets[type_count + 1] = type_offsets[type_count] + length
                type_count += 1
                hash_table[slot] = type_count
            type_indices[word_count] = hash_table[slot] - 1
            word_count += 1
        start = end + 1
    return type_count, word_count
