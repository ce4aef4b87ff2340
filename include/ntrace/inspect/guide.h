/* Lends a CPU sampler the reader of runtimes, which finds how the JIT's code unwinds on Windows. */
#ifndef NT_INSPECT_GUIDE_H
#define NT_INSPECT_GUIDE_H

#include "ntrace/native/sampler.h"

extern const nt_code_guide nt_runtime_guide;

#endif
