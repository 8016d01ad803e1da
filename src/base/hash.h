// A hash for table lookups. Whoever uses it still compares whole keys.
#ifndef SN_BASE_HASH_H
#define SN_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t sn_hash_word(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 29;
}

static inline uint64_t sn_hash_bytes(uint64_t hash, const void *data, size_t bytes) {
    const char *at = data;
    // Each step waits for a multiplication, so long keys go four words at a time, in chains of their own.
    uint64_t words[4], chains[4] = {hash, 1, 2, 3};
    if (bytes >= 2 * sizeof words) {
        for (; bytes >= sizeof words; bytes -= sizeof words, at += sizeof words) {
            memcpy(words, at, sizeof words);
#pragma GCC unroll 4
            for (int i = 0; i < 4; i++) chains[i] = sn_hash_word(chains[i], words[i]);
        }
        for (int i = 0; i < 4; i++) hash = sn_hash_word(hash, chains[i]);
    }
    uint64_t word = 0;
    for (; bytes >= sizeof word; bytes -= sizeof word, at += sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = sn_hash_word(hash, word);
    }
    word = bytes;
    while (bytes--) word = word << 8 | (unsigned char)at[bytes];
    return sn_hash_word(hash, word);
}

#endif
