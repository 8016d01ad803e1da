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
