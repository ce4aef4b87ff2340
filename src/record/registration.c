#include "registration.h"

#include "ntrace/control/registry.h"
#include "ntrace/os/pipe.h"

/* Blocks. Returns 0, NT_NAME_IN_USE or -1. */
static int enter(nt_registration *registration, cJSON *entry, nt_error *error)
{
    int result = nt_registry_make(registration->folder, error);

    if (!result)
        result = nt_registry_claim(registration->folder, entry, error);
    if (!result)
        registration->birth = nt_registry_birth(registration->folder);
    return result;
}

/* Once a session is final its name is free, so its entry may have been removed on purpose. */
static bool is_missing(const nt_registration *registration, const cJSON *entry)
{
    const char *folder = registration->folder;

    return !registration->birth ||
           (!nt_registry_has(folder, nt_json_text(entry, "session")) &&
            (!registration->was_final || nt_registry_birth(folder) != registration->birth));
}

/* The chores, each of which gets a copy of the entry. */
typedef void chore_fn(nt_registration *registration, cJSON *entry);

static void enter_if_missing(nt_registration *registration, cJSON *entry)
{
    nt_error ignored;

    if (is_missing(registration, entry))
        enter(registration, entry, &ignored);
}

static void update(nt_registration *registration, cJSON *entry)
{
    enter_if_missing(registration, entry);
    nt_registry_update(registration->folder, entry);
    registration->was_final = nt_entry_is_final(entry);
}

static void withdraw(nt_registration *registration, cJSON *entry)
{
    nt_registry_withdraw(registration->folder, entry);
}

typedef struct {
    chore_fn *run;
    nt_registration *registration;
    cJSON *entry;
} chore;

static void run_chore(void *context)
{
    chore *c = context;

    c->run(c->registration, c->entry);
    cJSON_Delete(c->entry);
}

static void add_chore(nt_registration *registration, chore_fn *run)
{
    chore *c = nt_alloc(1, sizeof(*c));

    *c = (chore){run, registration, cJSON_Duplicate(registration->entry, true)};
    nt_work_queue_add(registration->chores, run_chore, free, c);
}

/* Once it listens, a socket that is deleted is put back by the listener itself. */
static int start_listening(nt_registration *registration, nt_error *error)
{
    const char *address = nt_json_text(registration->entry, "address");

    registration->is_listening = !nt_registry_make(registration->folder, error) &&
                                 !registration->listen(registration->owner, address, error);
    return registration->is_listening ? 0 : -1;
}

static void on_watch(void *owner)
{
    nt_registration *registration = owner;
    nt_error ignored;

    if ((registration->is_listening || !start_listening(registration, &ignored)) &&
        nt_work_queue_is_idle(registration->chores))
        add_chore(registration, enter_if_missing);
    nt_timer_start(registration->watch, NT_REGISTRY_WATCH_PERIOD);
}

static void stop_watching(nt_registration *registration)
{
    nt_timer_free(registration->watch);
    registration->watch = NULL;
}

int nt_registration_start(nt_registration *registration, const nt_record_config *config,
                          nt_messages *messages, nt_error *error)
{
    cJSON *entry = registration->entry = cJSON_CreateObject();
    nt_error trouble;
    char *address;
    int result;

    registration->folder = nt_registry_folder();
    address = nt_pipe_make_address(registration->folder);
    nt_json_set_text(entry, "session", config->session);
    nt_json_set_count(entry, "pid", (uint64_t)uv_os_getpid());
    nt_json_set_text(entry, "address", address);
    nt_json_set_text(entry, "event", config->stop_event);
    cJSON_AddBoolToObject(entry, "strict", config->strict);
    free(address);
    result = start_listening(registration, &trouble);
    if (!result)
        result = enter(registration, entry, &trouble);
    if (result == NT_NAME_IN_USE || (result && !config->command))
        return nt_fail(error, trouble.kind, "%s", trouble.text);
    if (result)
        nt_warning(messages, "`ntrace stop` and the like cannot find this session for now: %s",
                   trouble.text);
    if (!*nt_registration_name(registration))
        nt_registry_invent_name(entry);
    registration->watch = nt_timer_new(registration->loop, on_watch, registration);
    nt_timer_start(registration->watch, NT_REGISTRY_WATCH_PERIOD);
    return 0;
}

void nt_registration_free(nt_registration *registration)
{
    cJSON_Delete(registration->entry);
    free(registration->folder);
}

const char *nt_registration_name(const nt_registration *registration)
{
    return nt_json_text(registration->entry, "session");
}

void nt_registration_set_port(nt_registration *registration, const char *port)
{
    nt_json_set_text(registration->entry, "port", port);
    if (registration->is_listening)
        add_chore(registration, update);
}

void nt_registration_publish(nt_registration *registration, const nt_session_summary *summary,
                             int64_t exit_code)
{
    nt_json_set(registration->entry, "summary", nt_summary_json(summary));
    nt_json_set_count(registration->entry, NT_TRACES_EXIT_CODE,
                      (uint64_t)nt_outcome_exit_code(summary->outcome));
    if (summary->verdict) {
        cJSON *findings = cJSON_AddObjectToObject(registration->entry, "findings");

        nt_json_set_text(findings, "text", summary->verdict->text);
        nt_json_set_text(findings, "markdown", summary->verdict->markdown);
        nt_json_set_text(findings, "annotations", summary->verdict->annotations);
    }
    if (exit_code >= 0) {
        nt_json_set_count(registration->entry, "exit_code", (uint64_t)exit_code);
        stop_watching(registration);
    }
    add_chore(registration, update);
}

void nt_registration_withdraw(nt_registration *registration)
{
    stop_watching(registration);
    if (registration->entry)
        add_chore(registration, withdraw);
}
