#include "ntrace/export/convert.h"

static bool pass_on(void *sink, const void *bytes, size_t length)
{
    nt_sink_write(sink, bytes, length);
    return nt_sink_drain(sink);
}

int nt_copy_trace(const nt_query *query, nt_sink *sink, nt_reading *reading, nt_error *error)
{
    return nt_read_trace(query->path, &(nt_read_options){{.context = sink}, .bytes = pass_on},
                         reading, error);
}
