// The library's process-wide locks. fork() takes them all first, so a child never inherits one that is held, nor the
// half-changed data behind it.
#ifndef SN_BASE_LOCKS_H
#define SN_BASE_LOCKS_H

// Patterns share these, so that threads seldom wait for each other's.
enum { SN_PATTERN_LOCKS = 16 };

// A thread that holds one may take only those listed after it.
typedef enum sn_lock_name {
    SN_LOCK_FIRST_PATTERN,
    SN_LOCK_OPENBLAS = SN_LOCK_FIRST_PATTERN + SN_PATTERN_LOCKS,
    SN_LOCK_KEPT,
    SN_LOCK_HOLDERS,
    SN_LOCK_CHUNKS,
    SN_LOCK_MODULES,
    SN_LOCK_LEFTOVERS, // what ended threads have left on the GPUs
    SN_LOCK_RECORDS,
    SN_LOCK_ERRORS,
    SN_LOCK_COUNT,
} sn_lock_name;

void sn_lock(sn_lock_name name);
void sn_unlock(sn_lock_name name);

#endif
