#include "handles.h"

#include <string.h>

#include "ntrace/base/text.h"

#define SAFE_HANDLE "System.Runtime.InteropServices.SafeHandle"

enum {
    IS_CLOSED = 1
};

/* -1 if it is closed. */
static int number_of(nt_clr *clr, uint64_t handle)
{
    return !handle || nt_read_field(clr, handle, "_state") & IS_CLOSED
               ? -1
               : (int)nt_read_field(clr, handle, "handle");
}

typedef struct {
    nt_clr *clr;
    uint64_t found;
} handle_search;

static bool visit_stream(void *context, uint64_t object, const nt_type *type)
{
    handle_search *search = context;

    if (!search->found && nt_type_is(search->clr, type, SAFE_HANDLE))
        search->found = object;
    return !search->found && nt_skip_prefix(nt_type_definition(search->clr, type), "System.IO.");
}

void nt_read_childrens_pipes(nt_look *look)
{
    static const char *const streams[] = {"_standardInput", "_standardOutput", "_standardError"};
    nt_addresses all = {0};

    nt_heap_instances(&look->heap, look->clr, "System.Diagnostics.Process", &all);
    for (size_t i = 0; i < all.count; i++) {
        uv_pid_t child = (uv_pid_t)nt_read_field(look->clr, all.items[i], "_processId");

        for (size_t k = 0; k < NT_COUNT(streams); k++) {
            handle_search search = {look->clr};

            nt_visit_nearby(look->clr, nt_read_field(look->clr, all.items[i], streams[k]),
                            visit_stream, &search);
            if (number_of(look->clr, search.found) > 0)
                nt_outside_add_pipe(look->outside, number_of(look->clr, search.found), child,
                                    (int)k);
        }
    }
    free(all.items);
}

static uint64_t judge_socket(void *clr, uint64_t word)
{
    return nt_object_is(clr, word, "System.Net.Sockets.Socket")
               ? nt_read_field(clr, word, "_handle")
               : 0;
}

static uint32_t read_socket(nt_blocked *self)
{
    static const struct {
        const char *start;
        nt_node_kind kind;
    } calls[] = {{"Socket.Receive", NT_NODE_SOCKET_READ},
                 {"Socket.Send", NT_NODE_SOCKET_WRITE},
                 {"Socket.Accept", NT_NODE_SOCKET_ACCEPT},
                 {"Socket.DoConnect", NT_NODE_SOCKET_CONNECT}};
    nt_look *look = self->look;

    for (size_t i = 0; i <= self->last; i++) {
        const nt_function *function = nt_function_in(look, self->thread, i);

        for (size_t k = 0; function && k < NT_COUNT(calls); k++) {
            uint64_t handle = nt_skip_prefix(function->brief, calls[k].start)
                                  ? nt_find_in_calls(self->thread, i, i, judge_socket, look->clr)
                                  : 0;
            uint32_t node =
                nt_outside_of_socket(look->outside, number_of(look->clr, handle), calls[k].kind);

            if (node == NT_NO_NODE)
                continue;
            look->inspection->nodes[node].flags |= NT_IS_TIMED; /* its limit cannot be read */
            return node;
        }
    }
    return NT_NO_NODE;
}

static uint64_t judge_handle(void *clr, uint64_t word)
{
    return nt_object_is(clr, word, "Microsoft.Win32.SafeHandles.SafeFileHandle") ||
                   nt_object_is(clr, word, "Microsoft.Win32.SafeHandles.SafePipeHandle")
               ? word
               : 0;
}

/* The stub that calls the system holds the handle's object until the call returns. */
static uint32_t read_stream(nt_blocked *self)
{
    const nt_thread_view *view = self->thread->view;
    nt_look *look = self->look;
    size_t stub = 0;
    uint64_t handle;
    nt_buf path = {0};
    uint32_t node;

    while (stub < self->last && view->frames[stub].code.function)
        stub++;
    handle = nt_find_in_calls(self->thread, stub, stub, judge_handle, look->clr);
    node = nt_outside_of_descriptor(look->outside, number_of(look->clr, handle),
                                    view->wait.descriptors[0].is_write);
    nt_buf_add_managed_name(&path, look->clr, nt_read_field(look->clr, handle, "_path"));
    if (node == NT_NO_NODE && path.length)
        node = nt_node_at(look, handle, (nt_node){NT_NODE_FILE, .label = path.data}, NT_NO_NODE);
    nt_buf_free(&path);
    return node;
}

uint32_t nt_read_transfer(nt_blocked *self)
{
    uint32_t node = read_socket(self);

    return node == NT_NO_NODE && self->thread->view->wait.kind == NT_WAIT_TRANSFER
               ? read_stream(self)
               : node;
}
