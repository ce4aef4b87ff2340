#include "registration.h"

#include "ntrace/control/registry.h"
#include "ntrace/os/pipe.h"

int nt_registration_prepare(nt_registration *registration, const nt_record_config *config,
                            nt_work_queue *chores, nt_error *error)
{
    registration->chores = chores;
    registration->folder = nt_registry_open(error);
    if (!registration->folder)
        return -1;
    registration->address = nt_pipe_make_address(registration->folder);
    registration->entry = cJSON_CreateObject();
    nt_json_set_text(registration->entry, "session", config->session);
    nt_json_set_count(registration->entry, "pid", (uint64_t)uv_os_getpid());
    nt_json_set_text(registration->entry, "address", registration->address);
    nt_json_set_text(registration->entry, "event", config->stop_event);
    cJSON_AddBoolToObject(registration->entry, "strict", config->strict);
    return 0;
}

int nt_registration_claim(nt_registration *registration, nt_error *error)
{
    return nt_registry_claim(registration->folder, registration->entry, error);
}

void nt_registration_free(nt_registration *registration)
{
    cJSON_Delete(registration->entry);
    free(registration->address);
    free(registration->folder);
}

const char *nt_registration_name(const nt_registration *registration)
{
    return nt_json_text(registration->entry, "session");
}

typedef struct {
    void (*apply)(const char *folder, const cJSON *entry);
    const char *folder;
    cJSON *entry;
} change;

static void apply_change(void *context)
{
    change *c = context;

    c->apply(c->folder, c->entry);
    cJSON_Delete(c->entry);
}

static void queue_change(nt_registration *registration, void (*apply)(const char *, const cJSON *))
{
    change *c = nt_alloc(1, sizeof(*c));

    *c = (change){apply, registration->folder, cJSON_Duplicate(registration->entry, true)};
    nt_work_queue_add(registration->chores, apply_change, free, c);
}

void nt_registration_set_port(nt_registration *registration, const char *port)
{
    nt_json_set_text(registration->entry, "port", port);
    queue_change(registration, nt_registry_update);
}

void nt_registration_publish(nt_registration *registration, const nt_session_summary *summary,
                             int64_t exit_code)
{
    nt_json_set(registration->entry, "summary", nt_summary_json(summary));
    nt_json_set_count(registration->entry, "verdict",
                      (uint64_t)nt_outcome_verdict(summary->outcome));
    if (exit_code >= 0)
        nt_json_set_count(registration->entry, "exit_code", (uint64_t)exit_code);
    queue_change(registration, nt_registry_update);
}

void nt_registration_withdraw(nt_registration *registration)
{
    if (registration->entry)
        queue_change(registration, nt_registry_withdraw);
}
