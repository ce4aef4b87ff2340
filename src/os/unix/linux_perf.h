/*
 * What linux_perf.c, which opens events, shares with linux_perf_ring.c, which reads their records.
 * The kernel's interface is spelled out here, since musl comes without <linux/perf_event.h>.
 */
#ifndef NT_OS_LINUX_PERF_H
#define NT_OS_LINUX_PERF_H

#include "ntrace/base/map.h"
#include "ntrace/os/perf.h"

#if defined(__aarch64__)
#define NT_PERF_MACHINE NT_MACHINE_ARM64
#define NT_PERF_REGISTERS UINT64_C(0x1FFFFFFFF) /* x0 to x30, sp and pc */
#elif defined(__x86_64__)
#define NT_PERF_MACHINE NT_MACHINE_X64
#define NT_PERF_REGISTERS UINT64_C(0xFF01FF) /* all but the flags and the segments */
#else
#define NT_PERF_MACHINE NT_MACHINE_X64
#define NT_PERF_REGISTERS UINT64_C(0) /* which says that this machine is not supported */
#endif

/* The PERF_SAMPLE_* fields of a sample: TID, TIME, CALLCHAIN, ID, REGS_USER and STACK_USER. */
#define NT_PERF_FIELDS (1 << 1 | 1 << 2 | 1 << 5 | 1 << 6 | 1 << 12 | 1 << 13)

/* The buffer of one CPU. */
typedef struct {
    int cpu;
    int owner;     /* the descriptor of an idle event, to which the others send their records */
    uint8_t *page; /* the kernel's page of controls, which the data follows */
    uint8_t *data;
    size_t size;         /* of the data; a power of 2 */
    uint64_t tail, head; /* the records between them are still to be taken */
    uint64_t next_time;  /* of the record at the tail */
    bool overflowed;     /* it may have dropped records; for the ring's user to clear */
    nt_map samplers;     /* a thread's id to that of the one event whose samples count for it */
    uint64_t samplers_expire; /* when some events were closed, on the kernel's clock; or 0 */
} nt_perf_ring;

/* Maps ring->owner. Returns 0 or an errno. */
int nt_perf_ring_map(nt_perf_ring *ring, size_t size);
void nt_perf_ring_unmap(nt_perf_ring *ring);

/* Visits the records of all rings in order of time, up to `until` on the kernel's clock. */
void nt_perf_rings_drain(nt_perf_ring *rings, size_t count, uint64_t until, nt_perf_visitor *visit,
                         void *context);

#endif
