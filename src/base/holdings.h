// What each thread keeps from call to call. It is released when the thread ends, or by sn_cleanup from any thread.
#ifndef SN_BASE_HOLDINGS_H
#define SN_BASE_HOLDINGS_H

// In the order of release.
typedef enum sn_holding {
    SN_HOLDING_FORMULAS,
    SN_HOLDING_PLANS,
    SN_HOLDING_NODES,
    SN_HOLDING_HOST_BLOCKS,
    SN_HOLDING_CUBLAS,
    SN_HOLDING_QUEUES,
    SN_HOLDING_COUNT,
} sn_holding;

// Has release(state) called once. It may run on another thread, so it must reach the holder's thread-local variables
// only through `state`, and leave them as a new thread's would be.
void sn_hold(sn_holding which, void (*release)(void *state), void *state);

// Releases what every thread holds. No other thread may be inside the library.
void sn_holdings_release_all(void);

#endif
