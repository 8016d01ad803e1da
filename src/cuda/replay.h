// A plan of several launches as one CUDA graph: the engine's `replay` and `discard_replay`.
#ifndef SN_CUDA_REPLAY_H
#define SN_CUDA_REPLAY_H

#include "engine/engine.h"

sn_status sn_cuda_replay(sn_replay **replay, sn_device device, const void *state, size_t state_bytes,
                         sn_status (*launch)(void *context), void *context);
void sn_cuda_discard_replay(sn_replay *replay);

#endif
