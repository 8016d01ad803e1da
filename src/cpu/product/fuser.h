// Matrix products that the CPU engine computes itself, a tile at a time, together with their epilogue.
#ifndef SN_CPU_PRODUCT_FUSER_H
#define SN_CPU_PRODUCT_FUSER_H

#include "engine/fuser.h"

extern const sn_fuser sn_cpu_fuser;

#endif
