/* What NativeAOT says wrongly of a thread, put right from the names and the threads' clocks. */
#ifndef NT_PROFILE_READ_THREADS_AOT_H
#define NT_PROFILE_READ_THREADS_AOT_H

#include "clocks.h"

/* Returns `event` as another runtime would have sent it. The first pass must have ended. */
nt_event nt_aot_correct(nt_pass *pass, const nt_event *event);

#endif
