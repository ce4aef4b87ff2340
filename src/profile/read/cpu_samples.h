/* The collector of the kernel's CPU samples. Its rows go through cpu_rows.h once they are named. */
#ifndef NT_PROFILE_READ_CPU_SAMPLES_H
#define NT_PROFILE_READ_CPU_SAMPLES_H

#include "ntrace/profile/cpu_facts.h"

#include "address_rows.h"

/* Takes any event of the window. */
void nt_cpu_samples_add(nt_address_rows *rows, nt_cpu_facts *facts, const nt_event *event,
                        uint64_t time);

#endif
