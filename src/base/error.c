#include "base/error.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/locks.h"

enum { MESSAGE_BYTES = 8192, SAVED_COUNT = 256, SAVED_BYTES = 512, STATUS_BITS = 5 };

// Messages are on the heap to keep the library's thread-local block small enough for dlopen.
static pthread_key_t message_key;
static _Thread_local const char *current = "no error";

// The latest tickets' messages. An older ticket still has its status.
static struct {
    uint32_t ticket;
    char text[SAVED_BYTES];
} saved[SAVED_COUNT];
static uint32_t saved_total;

static void free_message(void *message) {
    current = "no error";
    free(message);
}

__attribute__((constructor(101))) static void set_up(void) {
    pthread_key_create(&message_key, free_message);
}

const char *sn_error(void) {
    return current;
}

void sn_error_set_list(const char *site, const char *format, va_list arguments) {
    char text[MESSAGE_BYTES];
    int used = site ? snprintf(text, sizeof text, "%.1024s: ", site) : 0;
    vsnprintf(text + used, sizeof text - (size_t)used, format, arguments);

    char *message = pthread_getspecific(message_key);
    if (!message) {
        message = malloc(MESSAGE_BYTES);
        if (pthread_setspecific(message_key, message) != 0) {
            free(message);
            message = NULL;
        }
    }
    current = message ? memcpy(message, text, strlen(text) + 1) : "an error, whose message was lost for lack of memory";
}

void sn_error_set(const char *site, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    sn_error_set_list(site, format, arguments);
    va_end(arguments);
}

uint32_t sn_error_save(sn_status status) {
    sn_lock(SN_LOCK_ERRORS);
    uint32_t number = saved_total++;
    uint32_t ticket = number << STATUS_BITS | (uint32_t)status;
    saved[number % SAVED_COUNT].ticket = ticket;
    snprintf(saved[number % SAVED_COUNT].text, SAVED_BYTES, "%s", current);
    sn_unlock(SN_LOCK_ERRORS);
    return ticket;
}

sn_status sn_error_raise(uint32_t ticket) {
    uint32_t slot = (ticket >> STATUS_BITS) % SAVED_COUNT;
    sn_lock(SN_LOCK_ERRORS);
    sn_error_set(NULL, "%s",
                 saved[slot].ticket == ticket ? saved[slot].text
                                              : "an operand comes from a call that failed many errors ago");
    sn_unlock(SN_LOCK_ERRORS);
    return (sn_status)(ticket % (1U << STATUS_BITS));
}
