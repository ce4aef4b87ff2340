/* What NativeAOT says wrongly of a thread, put right from the names and the threads' clocks. */
#ifndef NT_PROFILE_READ_THREADS_AOT_H
#define NT_PROFILE_READ_THREADS_AOT_H

#include "ntrace/profile/address_names.h"

#include "clocks.h"

/*
 * Returns `event` as another runtime would have sent it. The names must be indexed, and the clocks
 * closed.
 */
nt_event nt_aot_correct(const nt_event *event, uint64_t time, nt_address_names *names,
                        const nt_clock_logs *clocks);

#endif
