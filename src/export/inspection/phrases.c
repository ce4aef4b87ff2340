#include "phrases.h"

#include <inttypes.h>
#include <string.h>

#include "ntrace/base/units.h"

enum {
    DEEPEST_STACK = 300
};

/*
 * %l is the label, %n the count, %d the count as a time, and %t the thread or process that the node
 * leads to. Of the choices within braces, the first counts for which all of those are known.
 */
static const char *const phrases[NT_NODE_KIND_COUNT] = {
    [NT_NODE_MONITOR] = "a lock{ (%l)}{ that %t holds}",
    [NT_NODE_LOCK] = "a lock{ (%l)}{ that %t holds}",
    [NT_NODE_READ_WRITE_LOCK] =
        "a read-write lock{ (%l)}{ that %t holds| that is held %n times for reading}",
    [NT_NODE_NATIVE_LOCK] = "a native lock{ that %t holds}",
    [NT_NODE_TYPE_START] = "{the static constructor of %l|a static constructor}{, which %t runs}",
    [NT_NODE_SEMAPHORE] = "a {%l|semaphore} with no free slot",
    [NT_NODE_EVENT] = "an event{ (%l)} that {lacks %n of its signals|is not set}",
    [NT_NODE_PULSE] = "a pulse, and then its lock (Monitor.Wait)",
    [NT_NODE_JOIN] = "{%t|a thread} to end (Thread.Join)",
    [NT_NODE_FINALIZERS] = "the pending finalizers{, which %t runs}",
    [NT_NODE_EXIT_HANDLERS] = "the handlers of the process's exit{, which %t runs}",
    [NT_NODE_FOREGROUND] = ("{%t, a foreground thread that keeps|foreground threads, which keep} "
                            "the process alive after Main has returned"),
    [NT_NODE_SUSPENSION] =
        "a suspension of the runtime, as for a GC{, for which %t has yet to stop}",
    [NT_NODE_TASK] = "a task{ that %t runs| (%l)}",
    [NT_NODE_PROMISE] = "a task{ (%l)} that other code has yet to complete",
    [NT_NODE_ALL] = "all of its tasks{, of which %t runs the last}",
    [NT_NODE_ANY] = "{several handles (%l)|any of its waits}",
    [NT_NODE_TIMER] = "{the next tick of a %l|a delay}{ of %d}",
    [NT_NODE_FOREVER] = "a delay that never ends{ unless its %l is cancelled}",
    [NT_NODE_CHANNEL_READ] = "a read from an empty channel{ (%l)}",
    [NT_NODE_CHANNEL_WRITE] = "a write to a full channel{ (%l)}{ of capacity %n}",
    [NT_NODE_CONNECTION] = "a free connection{ to %l} in HttpClient's pool{, whose limit is %n}",
    [NT_NODE_CONTEXT] = "a turn on a SynchronizationContext{ (%l)}{ that %t must run}",
    [NT_NODE_POOL] = "a turn on {a scheduler (%l)|the thread pool}",
    [NT_NODE_FAULT] = "a task that ended with {%l|an exception}",
    [NT_NODE_FAILURE] = "a test that failed with {%l|an exception}",
    [NT_NODE_SOCKET_READ] = "a read from {%l|a socket}",
    [NT_NODE_SOCKET_WRITE] = "a write to {%l|a socket}",
    [NT_NODE_SOCKET_CONNECT] = "a connection{ to %l} to be made",
    [NT_NODE_SOCKET_ACCEPT] = "a client to connect{ to %l}",
    [NT_NODE_PIPE_READ] = "a read from an empty pipe{ (%l)}{ whose other end %t has}",
    [NT_NODE_PIPE_WRITE] = "a write to a full pipe{ (%l)}{ whose other end %t has}",
    [NT_NODE_FILE] = "a read or write of {%l|a file}",
    [NT_NODE_FILE_LOCK] = "a lock on {%l|a file}{ that %t holds}",
    [NT_NODE_CHILD] = "{the child %t|a child process} to exit",
};

const char *nt_finding_title(nt_finding_kind kind)
{
    static const char *const titles[] = {
        [NT_FOUND_STOPPED] = "stopped process",     [NT_FOUND_DEADLOCK] = "deadlock",
        [NT_FOUND_SUSPENSION] = "stuck suspension", [NT_FOUND_ABANDONED_LOCK] = "abandoned lock",
        [NT_FOUND_FULL_PIPE] = "full pipe",         [NT_FOUND_OPEN_PIPE] = "open pipe",
        [NT_FOUND_STARVED_POOL] = "starved pool",   [NT_FOUND_TIMED_CYCLE] = "cycle of waits",
    };

    return titles[kind];
}

void nt_add_method(nt_buf *out, const nt_frames *frames, uint32_t frame)
{
    const nt_function *function = nt_function_of(frames, frame);
    size_t suffix = nt_is_state_machine(function) ? strlen(NT_STATE_MACHINE) : 0;

    nt_buf_add(out, function->brief, strlen(function->brief) - suffix);
}

static void add_line(nt_buf *out, const nt_frames *frames, uint32_t frame)
{
    char *place = nt_frame_place(&frames->items[frame]);

    if (place)
        nt_buf_printf(out, " (%s)", place);
    nt_buf_puts(out, nt_inlined_mark(nt_function_of(frames, frame)));
    free(place);
}

void nt_add_call(nt_buf *out, const nt_frames *frames, uint32_t frame)
{
    nt_add_method(out, frames, frame);
    add_line(out, frames, frame);
}

void nt_add_place(nt_buf *out, const nt_frames *frames, uint32_t frame)
{
    char *line = nt_frame_place(&frames->items[frame]);

    if (line)
        nt_buf_printf(out, "at %s ", line);
    nt_buf_puts(out, "in ");
    nt_add_method(out, frames, frame);
    free(line);
}

void nt_add_node_name(nt_buf *out, const nt_inspection *inspection, const nt_node *node)
{
    if (node->kind == NT_NODE_THREAD) {
        nt_buf_printf(out, "thread %" PRIu64, node->id);
        if (node->flags & (NT_IS_MAIN | NT_IS_FINALIZER))
            nt_buf_puts(out, node->flags & NT_IS_MAIN ? " (main)" : " (finalizer)");
    } else if (nt_is_case(node)) {
        nt_buf_puts(out, node->label);
    } else if (node->kind != NT_NODE_PROCESS && node->stack.depth) {
        nt_add_method(out, &inspection->frames, node->stack.frames[0]);
    } else if (node->kind != NT_NODE_PROCESS) {
        nt_buf_puts(out, "an async method");
    } else if (node->id == inspection->pid) {
        nt_buf_puts(out, "this process");
    } else {
        nt_buf_printf(out, "%s (pid %" PRIu64 ")", *node->label ? node->label : "a process",
                      node->id);
    }
}

typedef struct {
    const nt_inspection *inspection;
    const nt_node *node, *next;
    bool has_named;
} blanks;

/* Appends `length` bytes of a phrase; or, if one of its blanks is not known, nothing. */
static bool fill(nt_buf *out, blanks *b, const char *text, size_t length)
{
    size_t start = out->length;

    for (const char *at = text; at < text + length; at++) {
        if (*at != '%') {
            nt_buf_putc(out, *at);
        } else if (*++at == 'l' && *b->node->label) {
            nt_buf_puts(out, b->node->label);
        } else if (*at == 'n' && b->node->count) {
            nt_buf_puts(out, nt_show_count(b->node->count).text);
        } else if (*at == 'd' && b->node->count) {
            nt_buf_puts(out, nt_show_duration(b->node->count * NT_MILLISECOND).text);
        } else if (*at == 't' && b->next) {
            nt_add_node_name(out, b->inspection, b->next);
            b->has_named = true;
        } else {
            nt_buf_resize(out, start);
            return false;
        }
    }
    return true;
}

bool nt_add_wait(nt_buf *out, const nt_inspection *inspection, const nt_node *node,
                 const nt_node *next)
{
    bool has_name = next && (next->kind == NT_NODE_THREAD || next->kind == NT_NODE_PROCESS);
    blanks b = {inspection, node, has_name ? next : NULL};
    const char *at = phrases[node->kind];

    if (node->kind == NT_NODE_PROMISE && node->edge_count)
        at = "a task{ (%l)} that is completed by";
    if (node->flags & NT_IS_UNSTARTED)
        at = "an unstarted task{ (%l)}";
    if (!at)
        nt_add_node_name(out, inspection, node);
    for (; at && *at; at++) {
        bool is_filled = false;

        if (*at != '{') {
            nt_buf_putc(out, *at);
            continue;
        }
        while (*at != '}') {
            size_t length = strcspn(++at, "|}");

            is_filled = is_filled || fill(out, &b, at, length);
            at += length;
        }
    }
    return b.has_named;
}

bool nt_phrase_has_count(nt_node_kind kind)
{
    return phrases[kind] && (strstr(phrases[kind], "%n") || strstr(phrases[kind], "%d"));
}

/* Stacks. */

static bool is_plumbing(const nt_function *function)
{
    return function->origin == NT_ORIGIN_NONE || function->roles & NT_ROLE_POLL ||
           strstr(function->brief, "IL_STUB") || nt_has_suffix(function->brief, "!?") ||
           strstr(function->brief, "!0x");
}

/* An async method that has ended stays on the stack while it resumes those that awaited it. */
static bool has_returned(const nt_frames *frames, nt_calls calls, size_t at, size_t own_depth)
{
    return at >= own_depth && nt_is_state_machine(nt_function_of(frames, calls.frames[at])) &&
           (nt_function_of(frames, calls.frames[at - 1])->origin == NT_ORIGIN_RUNTIME ||
            nt_has_role(frames, calls.frames[at - 1], NT_ROLE_RESUMES)) &&
           !nt_skip_prefix(nt_function_of(frames, calls.frames[at - 1])->brief,
                           "TaskCompletionSource");
}

/* The method that starts a state machine has the machine's name, and no line. */
static bool is_starter(const nt_frames *frames, uint32_t frame, uint32_t inner)
{
    const char *rest =
        nt_skip_prefix(nt_function_of(frames, inner)->brief, nt_function_of(frames, frame)->brief);

    return nt_has_role(frames, frame, NT_ROLE_AWAITS_MAIN) ||
           (rest && strcmp(rest, NT_STATE_MACHINE) == 0);
}

nt_outline nt_outline_of(const nt_frames *frames, const nt_node *node)
{
    nt_outline outline = {.callee = NT_NO_FRAME, .wait = NT_NO_FRAME};
    nt_calls calls = node->stack;
    size_t telling, own_depth, wait, callee;

    if (!calls.depth)
        return outline;
    telling = nt_telling_call(frames, calls);
    if (node->edge_count && !nt_is_managed(nt_function_of(frames, calls.frames[telling])))
        return outline;
    own_depth = nt_own_calls(frames, calls).depth;
    outline.calls[outline.count++] = calls.frames[telling];
    for (size_t at = telling + 1; at < calls.depth; at++) {
        uint32_t frame = calls.frames[at], inner = outline.calls[outline.count - 1];

        if (!nt_is_application(frames, frame) || frame == inner ||
            is_starter(frames, frame, inner) || has_returned(frames, calls, at, own_depth))
            continue;
        if (outline.count == NT_OUTLINE_CALLS)
            outline.left_out++;
        else
            outline.count++;
        outline.calls[outline.count - 1] = frame;
    }
    for (callee = telling; callee && outline.callee == NT_NO_FRAME;)
        if (!is_plumbing(nt_function_of(frames, calls.frames[--callee])))
            outline.callee = calls.frames[callee];
    wait = nt_find_wait(frames, calls, NT_ROLE_SLEEPS | NT_ROLE_LOCK | NT_ROLE_TASK | NT_ROLE_PIPE);
    if (wait < callee && !node->edge_count)
        outline.wait = calls.frames[wait];
    /* Its edge says as much. */
    if (node->edge_count && outline.callee != NT_NO_FRAME &&
        (nt_has_role(frames, outline.callee, NT_ROLE_LOCK) ||
         !nt_is_managed(nt_function_of(frames, outline.callee))))
        outline.callee = NT_NO_FRAME;
    return outline;
}

void nt_add_outline(nt_buf *out, const nt_frames *frames, const nt_outline *outline,
                    size_t innermost)
{
    for (size_t i = outline->count; i-- > innermost;) {
        nt_add_call(out, frames, outline->calls[i]);
        if (i == NT_OUTLINE_CALLS - 1 && outline->left_out)
            nt_buf_printf(out, NT_ARROW "(%s more)", nt_show_count(outline->left_out).text);
        if (i > innermost)
            nt_buf_puts(out, NT_ARROW);
    }
}

void nt_add_whole_stack(nt_strings *lines, size_t indent, const nt_frames *frames,
                        const nt_node *node)
{
    size_t depth = node->stack.depth;

    for (size_t i = 0; i < depth; i++) {
        nt_buf line = {0};

        if (i == DEEPEST_STACK / 2 && depth > DEEPEST_STACK) {
            nt_strings_format(lines, "%*s(%zu more)", (int)indent, "", depth - DEEPEST_STACK);
            i += depth - DEEPEST_STACK;
        }
        nt_buf_printf(&line, "%*sat %s", (int)indent, "",
                      nt_function_of(frames, node->stack.frames[i])->name);
        add_line(&line, frames, node->stack.frames[i]);
        nt_strings_adopt(lines, nt_buf_detach(&line));
    }
    if (node->flags & NT_IS_CUT)
        nt_strings_format(lines, "%*s(the rest of the stack could not be read)", (int)indent, "");
}
