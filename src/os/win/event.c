#include "ntrace/os/event.h"

#include "win.h"

struct nt_event_watch {
    HANDLE event;
    nt_object_wait *wait;
};

/* Windows knows the two prefixes in one spelling only. */
static wchar_t *system_name(const char *name)
{
    const char *global = nt_skip_prefix(name, "Global\\"), *local = nt_skip_prefix(name, "Local\\");
    char *spelt = global ? nt_format("Global\\%s", global) : nt_strdup(local ? local : name);
    wchar_t *wide = nt_widen(spelt);

    free(spelt);
    return wide;
}

/* It resets by hand, so that one SetEvent reaches every session that waits. */
static int open_event(const char *name, HANDLE *event)
{
    SECURITY_ATTRIBUTES security;
    int result = nt_owner_only(&security, false);
    wchar_t *wide;

    if (result)
        return result;
    wide = system_name(name);
    *event = CreateEventExW(&security, wide, CREATE_EVENT_MANUAL_RESET,
                            SYNCHRONIZE | EVENT_MODIFY_STATE);
    if (!*event) /* an invalid handle means that the name is another kind of object's */
        result = GetLastError() == ERROR_INVALID_HANDLE ? UV_EEXIST : nt_last_error();
    else /* a shell that stopped an earlier session may still hold it, set */
        ResetEvent(*event);
    free(wide);
    LocalFree(security.lpSecurityDescriptor);
    return result == UV_ENOENT ? UV_EINVAL : result; /* a backslash after the prefix */
}

int nt_event_watch_start(uv_loop_t *loop, const char *name, nt_callback *set, void *owner,
                         nt_event_watch **watch)
{
    HANDLE event;
    int result = open_event(name, &event);

    *watch = NULL;
    if (result)
        return result;
    *watch = nt_alloc(1, sizeof(**watch));
    (*watch)->event = event;
    (*watch)->wait = nt_wait_start(loop, event, set, owner);
    return 0;
}

void nt_event_watch_free(nt_event_watch *watch)
{
    if (!watch)
        return;
    nt_wait_free(watch->wait);
    CloseHandle(watch->event);
    free(watch);
}
