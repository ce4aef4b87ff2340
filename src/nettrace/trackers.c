#include "ntrace/nettrace/trackers.h"

#include <string.h>

#include "ntrace/base/random.h"
#include "ntrace/nettrace/payload.h"

enum {
    MOST_OPEN = 1 << 15
};

/* A thread restarts what it suspended, which tells a collection's pause from the sampler's. */
bool nt_track_pause(nt_pause_tracker *tracker, const nt_event *event, uint64_t time,
                    uint64_t *start)
{
    const uint64_t *began;

    if (event->type->kind == NT_EVENT_SUSPEND_BEGIN && nt_suspend_is_for_gc(event))
        *nt_map_at(&tracker->began, event->thread) = time;
    if (event->type->kind != NT_EVENT_RESTART_END ||
        (began = nt_map_find(&tracker->began, event->thread)) == NULL)
        return false;
    *start = *began;
    nt_map_remove(&tracker->began, event->thread);
    return time > *start;
}

void *nt_request_at(const nt_request_tracker *tracker, size_t index)
{
    return tracker->items + index * tracker->size;
}

void *nt_request_find(const nt_request_tracker *tracker, uint64_t activity)
{
    uint64_t number = nt_map_get(&tracker->numbers, activity);

    return number ? nt_request_at(tracker, (size_t)number - 1) : NULL;
}

void nt_request_end(nt_request_tracker *tracker, nt_web_request *request)
{
    const nt_web_request *last = nt_request_at(tracker, --tracker->count);
    uint64_t activity = request->activity, number = nt_map_get(&tracker->numbers, activity);

    free(request->name);
    *nt_map_at(&tracker->numbers, last->activity) = number;
    memmove(request, last, tracker->size);
    nt_map_remove(&tracker->numbers, activity);
}

/* A service may hold any number of streams, and they must leave room for its requests. */
static bool drop_a_stream(nt_request_tracker *tracker)
{
    for (size_t tries = 0; tries < 64; tries++) {
        nt_web_request *request = nt_request_at(tracker, (size_t)(nt_random() % tracker->count));

        if (request->seems_stream) {
            nt_request_end(tracker, request);
            return true;
        }
    }
    return false;
}

void *nt_request_begin(nt_request_tracker *tracker, uint64_t activity, char *name, uint64_t time)
{
    bool is_tunnel = nt_skip_prefix(name, "CONNECT ") != NULL; /* a WebSocket over HTTP/2 */
    nt_web_request *request;

    if (!activity || nt_request_find(tracker, activity) ||
        (tracker->count == MOST_OPEN && !drop_a_stream(tracker))) {
        free(name);
        return NULL;
    }
    NT_GROW(tracker->items, (tracker->count + 1) * tracker->size, tracker->capacity);
    request = memset(nt_request_at(tracker, tracker->count), 0, tracker->size);
    *request = (nt_web_request){name, activity, time, is_tunnel, is_tunnel};
    *nt_map_at(&tracker->numbers, activity) = ++tracker->count;
    return request;
}

void nt_requests_forget(nt_request_tracker *tracker)
{
    for (size_t i = 0; i < tracker->count; i++)
        free(((nt_web_request *)nt_request_at(tracker, i))->name);
    free(tracker->items);
    nt_map_free(&tracker->numbers);
    *tracker = (nt_request_tracker){tracker->size};
}

/* As ASP.NET Core routes it: "%C3%A9" is "é", and a closing slash makes no difference. */
static void add_path(nt_buf *out, const char *path, const char *end)
{
    while (end > path + 1 && end[-1] == '/')
        end--;
    for (; path < end; path++) {
        char digits[3] = {0};

        if (*path == '%' && end - path > 2 && path[1] > '1')
            memcpy(digits, path + 1, 2);
        if (strspn(digits, "0123456789abcdefABCDEF") == 2) {
            nt_buf_putc(out, (char)strtol(digits, NULL, 16));
            path += 2;
        } else {
            nt_buf_putc(out, *path);
        }
    }
}

/* A route's parameter, as in /orders/{id:int?}, stands for anything. A query is left out. */
static void add_route(nt_buf *out, const char *route)
{
    nt_buf path = {0};

    if (*route != '/' && *route != '*')
        nt_buf_putc(&path, '/');
    for (; *route && !strchr("?#", *route); route++) {
        const char *close = *route == '{' ? strchr(route, '}') : NULL;

        nt_buf_add(&path, close ? "*" : route, 1);
        route = close ? close : route;
    }
    add_path(out, path.data, path.data + path.length);
    nt_buf_free(&path);
}

int nt_request_patterns_add(nt_buf *patterns, const char *typed, nt_error *error)
{
    static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    char *text = nt_trimmed(typed, strlen(typed));
    size_t word = strspn(text, letters), spaces = strspn(text + word, " \t");
    const char *path = spaces ? text + word + spaces : text;
    const char *host = nt_skip_prefix(path + strspn(path, letters), "://");
    int result = 0;

    if (!*text || strpbrk(text, "\r\n") || *path == '^') {
        result = nt_fail(error, NT_E_USAGE,
                         "--ignore-request takes a path, in which * stands for anything: /health, "
                         "'/hubs/*' or 'POST /uploads/*'");
    } else {
        nt_buf_printf(patterns, "%.*s ", spaces ? (int)word : 1, spaces ? text : "*");
        add_route(patterns, host ? host + strcspn(host, "/?#") : path);
        nt_buf_putc(patterns, '\n');
    }
    free(text);
    return result;
}

/* The pattern ends at a newline, and must cover all of the text. Letter case does not matter. */
static bool matches(const char *pattern, const char *text)
{
    const char *after_star = NULL, *retry = NULL;

    while (*text) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = text;
        } else if (*pattern != '\n' && nt_lower(*pattern) == nt_lower(*text)) {
            pattern++;
            text++;
        } else if (after_star) {
            pattern = after_star;
            text = ++retry;
        } else {
            return false;
        }
    }
    /* The pattern for all that is under a path is for that path too. */
    pattern += pattern[0] == '/' && pattern[1] == '*';
    return pattern[strspn(pattern, "*")] == '\n';
}

bool nt_request_is_ignored(const char *patterns, const char *name)
{
    const char *path = name + strcspn(name, "/"), *end;
    nt_buf plain = {0};
    bool is_ignored = false;

    if (!patterns || !*patterns)
        return false;
    nt_buf_add(&plain, name, (size_t)(path - name));
    add_path(&plain, path, path + strlen(path));
    for (; !is_ignored && (end = strchr(patterns, '\n')) != NULL; patterns = end + 1)
        is_ignored = matches(patterns, nt_buf_text(&plain));
    nt_buf_free(&plain);
    return is_ignored;
}
