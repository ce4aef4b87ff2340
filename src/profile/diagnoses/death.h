/* What the diagnoses of a process's death share. */
#ifndef NT_PROFILE_DIAGNOSES_DEATH_H
#define NT_PROFILE_DIAGNOSES_DEATH_H

#include "inquiry.h"

/* A death is no diagnosis if the job passed, if it was a helper's, or if it is beyond the window.
 */
bool nt_death_matters(const nt_inquiry *inquiry);

/* The application's innermost frame on the stack that crashed, or NT_NO_FRAME. */
uint32_t nt_crash_frame_of(const nt_inquiry *inquiry);

/* Adds a diagnosis, with the test and the faulting stack if there is a crash report. */
nt_diagnosis *nt_add_crash(nt_inquiry *inquiry, uint32_t frame);

#endif
