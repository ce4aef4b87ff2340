/*
 * `dead_names PID TRACE` meets a process, says "ready", and waits for a line of input, by which
 * time the process must be dead. Then it names the first and the last byte of each method in the
 * trace's rundown, and prints a line for each:
 *
 *     right|wrong|missing <tab> jit|precompiled|dynamic <tab> the rundown's name <tab> ours
 */
#include <stdio.h>
#include <string.h>

#include "ntrace/inspect/namer.h"
#include "ntrace/nettrace/methods.h"
#include "ntrace/nettrace/reader.h"

enum {
    IS_DYNAMIC = 1,
    IS_JITTED = 8
};

static void take_event(void *methods, const nt_event *event)
{
    nt_methods_add(methods, event);
}

static void take_name(void *methods, const nt_known_event *known, const nt_buf *payload)
{
    nt_event_type type = {known->kind, .pointer_size = 8, .is_rundown = true};

    nt_methods_add(methods, &(nt_event){&type, .payload = (const uint8_t *)payload->data,
                                        .payload_size = (uint32_t)payload->length});
}

/* Precompiled code is named without the arguments of its type. The caller frees it. */
static char *name_of(const nt_method *method, bool is_jitted)
{
    if (!method)
        return nt_strdup("");
    return nt_format("%s!%.*s.%s", method->module, (int)strcspn(method->type, is_jitted ? "" : "["),
                     method->type, method->name);
}

static void compare(const nt_method *truth, const nt_methods *read, uint64_t address)
{
    bool is_jitted = truth->flags & IS_JITTED;
    char *theirs = name_of(truth, is_jitted);
    char *ours = name_of(nt_methods_find(read, address, 0), is_jitted);
    const char *kind = is_jitted ? "jit" : "precompiled";

    printf("%s\t%s\t%s\t%s\n", strcmp(theirs, ours) == 0 ? "right" : (*ours ? "wrong" : "missing"),
           truth->flags & IS_DYNAMIC ? "dynamic" : kind, theirs, ours);
    free(theirs);
    free(ours);
}

int main(int argc, char **argv)
{
    nt_methods *rundown = nt_methods_new(), *read = nt_methods_new();
    nt_read_options options = {{take_event, .context = rundown}};
    nt_name_request request = {.tell = take_name, .context = read};
    nt_error error = {.text = "usage: dead_names PID TRACE"};
    nt_reading reading = {0};
    const nt_method *methods;
    nt_namer *namer;
    size_t count;

    if (argc != 3 || nt_read_trace(argv[2], &options, &reading, &error)) {
        fprintf(stderr, "%s\n", error.text);
        exit(1);
    }
    namer = nt_namer_new((uv_pid_t)strtol(argv[1], NULL, 10), "");
    nt_namer_name(namer, &request);
    puts("ready");
    fflush(stdout);
    getchar();

    nt_methods_index(rundown);
    methods = nt_methods_all(rundown, &count);
    request.addresses = nt_alloc(count, sizeof(*request.addresses));
    for (; request.count < count; request.count++)
        request.addresses[request.count] =
            methods[request.count].start + request.count % 2 * (methods[request.count].size - 1);
    nt_namer_name(namer, &request);
    nt_methods_index(read);
    for (const nt_method *method = methods; method < methods + count; method++) {
        compare(method, read, method->start);
        compare(method, read, method->start + method->size - 1);
    }
    free(request.addresses);
    nt_namer_free(namer);
    nt_methods_free(read);
    nt_methods_free(rundown);
    nt_reading_free(&reading);
    return 0;
}
