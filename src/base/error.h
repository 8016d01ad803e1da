// Recording errors for sn_error, and tickets by which values carry them.
#ifndef SN_BASE_ERROR_H
#define SN_BASE_ERROR_H

#include <stdarg.h>
#include <stdint.h>

#include <sinter/status.h>

#define SN_PRINTF(position) __attribute__((format(printf, position, (position) + 1)))

// Returns early with a failed status.
#define SN_TRY(call) \
    do { \
        sn_status tried_ = (call); \
        if (tried_ != SN_OK) return tried_; \
    } while (0)

// Sets this thread's message to "site: text", or to the text where site is NULL. The arguments may include sn_error().
__attribute__((cold)) void sn_error_set(const char *site, const char *format, ...) SN_PRINTF(2);
__attribute__((cold)) void sn_error_set_list(const char *site, const char *format, va_list arguments);

// sn_fail(status, site, format, ...) sets the message and is the status.
#define sn_fail(status, ...) (sn_error_set(__VA_ARGS__), (status))
#define sn_fail_memory() sn_fail(SN_ERR_MEMORY, NULL, "out of host memory")

// Puts a call site before the current message, and is the status.
#define sn_fail_at(status, site) sn_fail(status, site, "%s", sn_error())

// Files the current message under a ticket, which is never 0.
uint32_t sn_error_save(sn_status status);

// Makes a ticket's error the current one, on any thread, and returns its status.
sn_status sn_error_raise(uint32_t ticket);

#endif
