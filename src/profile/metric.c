#include "ntrace/profile/metric.h"

const nt_metric_info nt_metrics[NT_METRIC_COUNT] = {
    [NT_METRIC_SAMPLES] = {"samples", NT_UNIT_COUNT, NT_METRIC_WALL, "state", "Samples", true},
    [NT_METRIC_WALL] = {"wall", NT_UNIT_NANOSECONDS, NT_METRIC_WALL, "state", "Wall time", true},
    [NT_METRIC_CPU] = {"cpu", NT_UNIT_NANOSECONDS, NT_METRIC_CPU, "state", "CPU", true},
    [NT_METRIC_ALLOC] = {"alloc", NT_UNIT_BYTES, NT_METRIC_ALLOC, "type", "Allocations", true,
                         "alloc", "new"},
    [NT_METRIC_LOCK] = {"lock", NT_UNIT_NANOSECONDS, NT_METRIC_LOCK, "holder", "Lock contention",
                        false, "locks", "held by"},
    [NT_METRIC_EXCEPTION] = {"exception", NT_UNIT_COUNT, NT_METRIC_EXCEPTION, "type", "Exceptions",
                             false, "exceptions", "throw"},
    [NT_METRIC_AWAIT] = {"await", NT_UNIT_NANOSECONDS, NT_METRIC_AWAIT, "state", "Awaits", false,
                         "awaits"},
    [NT_METRIC_HEAP] = {"heap", NT_UNIT_BYTES, NT_METRIC_HEAP, "type", "Heap", false, "heap"},
};

const char *nt_unit_name(nt_unit unit)
{
    static const char *const names[] = {[NT_UNIT_COUNT] = "count",
                                        [NT_UNIT_NANOSECONDS] = "nanoseconds",
                                        [NT_UNIT_BYTES] = "bytes"};

    return names[unit];
}

nt_label nt_show_weight(nt_metric metric, uint64_t weight)
{
    static nt_label (*const shows[])(uint64_t) = {[NT_UNIT_COUNT] = nt_show_count,
                                                  [NT_UNIT_NANOSECONDS] = nt_show_duration,
                                                  [NT_UNIT_BYTES] = nt_show_size};

    return shows[nt_metrics[metric].unit](weight);
}
