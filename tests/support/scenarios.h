// Short uses of the library that between them reach each public call that allocates. Tests run them while allocations
// fail, on many threads and across forks, and compare what they saw with an undisturbed run. They use nothing of
// cmocka's.
#ifndef TESTS_SUPPORT_SCENARIOS_H
#define TESTS_SUPPORT_SCENARIOS_H

#include <sinter/sinter.h>

typedef struct outcome {
    sn_status status; // the first failure. A scenario goes on after one, as a careless program would
    char message[256];
    uint64_t digest; // of all its results
} outcome;

// The inputs of scenarios, which are made on first use and never written. It belongs to one thread at a time. Start it
// zeroed but for the device.
typedef struct scene {
    sn_device device;
    sn_tensor inputs[128]; // by their names, which are letters
} scene;

int scenario_count(void);
const char *scenario_name(int which);
outcome scenario_run(scene *place, int which);
void scene_free(scene *place);

// sn_save_kaldi with the signature of the other saves.
sn_status save_kaldi_binary(const char *path, sn_tensor x);
sn_status save_kaldi_text(const char *path, sn_tensor x);

#endif
