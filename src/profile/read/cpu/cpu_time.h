/*
 * The collector of CPU time. Its rows come from the CPU samples, or from the thread samples if
 * the time must be estimated. Once they are named, it adds what only the threads' clocks know.
 */
#ifndef NT_PROFILE_READ_CPU_CPU_TIME_H
#define NT_PROFILE_READ_CPU_CPU_TIME_H

#include "../collector.h"

/* Takes the named rows of the metric `cpu` out of `rows`, and returns how many others are left. */
size_t nt_cpu_time_take(const nt_pass *pass, nt_row *rows, size_t count, const nt_pool *stacks);

/* The rows that it has made of them so far, or all the rest. Clear them once handed on. */
nt_batch nt_cpu_time_ready(const nt_pass *pass);
nt_batch nt_cpu_time_finish(nt_pass *pass);
void nt_cpu_time_clear(const nt_pass *pass);

#endif
