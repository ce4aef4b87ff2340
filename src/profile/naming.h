/* The half of samples.h that turns addresses into frames. */
#ifndef NT_PROFILE_NAMING_H
#define NT_PROFILE_NAMING_H

#include "ntrace/profile/samples.h"

void nt_deliver_runs(nt_samples *samples); /* and frees them */
void nt_name_last_stacks(nt_samples *samples);

#endif
