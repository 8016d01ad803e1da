// Statuses and error messages. Sinter returns every error: it never prints unasked, exits or aborts.
#ifndef SINTER_STATUS_H
#define SINTER_STATUS_H

#ifdef __cplusplus
#define SN_API extern "C" __attribute__((visibility("default")))
#else
#define SN_API extern __attribute__((visibility("default")))
#endif
#define SN_CHECKED __attribute__((warn_unused_result))

// Names that end in an underscore serve the macros and are not for direct use.
#define SN_TEXT2_(x) #x
#define SN_TEXT_(x) SN_TEXT2_(x)

// The call site, as it appears in messages. Functions that take a `site` want a string that lives as long as the
// program, or NULL.
#define SN_HERE __FILE__ ":" SN_TEXT_(__LINE__)

typedef enum sn_status {
    SN_OK,
    SN_ERR_ARGUMENT, // a null pointer, a read-only destination, a step of zero
    SN_ERR_SHAPE,    // sizes or axes that do not fit
    SN_ERR_DTYPE,    // an op that the dtype lacks, or a constant that it cannot hold
    SN_ERR_DEVICE,   // operands on different devices, or a GPU that is not there
    SN_ERR_OVERLAP,  // a destination whose own elements overlap
    SN_ERR_INDEX,    // an index out of range
    SN_ERR_EXPIRED,  // freed storage, or an expression that is no longer valid
    SN_ERR_SYNTAX,   // a formula that cannot be read, or whose names do not match its arguments
    SN_ERR_LIMIT,    // input past a stated limit
    SN_ERR_MEMORY,   // out of host or device memory
    SN_ERR_COMPILE,  // NVRTC rejected a kernel; the message holds its log
    SN_ERR_IO,       // a file that cannot be read or written
    SN_ERR_BACKEND,  // the driver or a BLAS library failed
} sn_status;

// The message of this thread's latest error, valid until its next one. Never NULL.
SN_API const char *sn_error(void);

#endif
