#include "ntrace/profile/metric.h"

const nt_metric_info nt_metrics[NT_METRIC_COUNT] = {
    [NT_METRIC_SAMPLES] = {"samples", NT_UNIT_COUNT, NT_METRIC_WALL, "state"},
    [NT_METRIC_WALL] = {"wall", NT_UNIT_NANOSECONDS, NT_METRIC_WALL, "state"},
    [NT_METRIC_CPU] = {"cpu", NT_UNIT_NANOSECONDS, NT_METRIC_CPU, "state"},
    [NT_METRIC_ALLOC] = {"alloc", NT_UNIT_BYTES, NT_METRIC_ALLOC, "type"},
    [NT_METRIC_LOCK] = {"lock", NT_UNIT_NANOSECONDS, NT_METRIC_LOCK, "state"},
    [NT_METRIC_EXCEPTION] = {"exception", NT_UNIT_COUNT, NT_METRIC_EXCEPTION, "type"},
};

const char *nt_unit_name(nt_unit unit)
{
    static const char *const names[] = {[NT_UNIT_COUNT] = "count",
                                        [NT_UNIT_NANOSECONDS] = "nanoseconds",
                                        [NT_UNIT_BYTES] = "bytes"};

    return names[unit];
}
