#include "ntrace/export/convert.h"

#include <string.h>

#include "ntrace/nettrace/framing.h"
#include "ntrace/nettrace/source.h"

enum {
    STEP = 256 * 1024
};

static int copy(nt_source *source, nt_sink *sink, nt_error *error)
{
    bool checked = false;
    int64_t got;

    do {
        got = nt_source_read(source, nt_buf_reserve(&sink->buf, STEP), STEP, error);
        if (got < 0)
            return -1;
        nt_buf_resize(&sink->buf, sink->buf.length + (size_t)got);
        if (!checked && (!got || sink->buf.length >= strlen(NT_SIGNATURE))) {
            if (strncmp(sink->buf.data, NT_SIGNATURE, strlen(NT_SIGNATURE)) != 0)
                return nt_fail(error, NT_E_NOT_TRACE, "it is not a nettrace file");
            checked = true;
        }
    } while (got && nt_sink_drain(sink));
    return 0;
}

int nt_copy_trace(const nt_query *query, nt_sink *sink, nt_reading *reading, nt_error *error)
{
    nt_source source;
    int result;

    if (strcmp(query->path, "-") != 0 && nt_path_is_regular(query->path) &&
        nt_read_trace(query->path, &(nt_read_options){0}, reading, error))
        return -1;
    result = nt_source_open(&source, query->path, (nt_source_options){0}, error);
    if (!result)
        result = copy(&source, sink, error);
    nt_source_close(&source);
    return result ? nt_fail(error, error->kind, "%s: %s", nt_query_name(query), error->text) : 0;
}
