/* The stand-in for a dead recorder. It traces nothing: it only keeps the job from hanging. */
#include "ntrace/record/guard.h"

#include "ntrace/base/units.h"
#include "ntrace/control/channel.h"
#include "ntrace/ipc/port.h"
#include "ntrace/os/job.h"

#define LOOK_PERIOD (250 * NT_MILLISECOND)

typedef struct {
    uv_loop_t loop;
    const char *address;
    nt_channel *starter;
    nt_port *port;
    nt_timer *look;
    int empty_looks;
} guard;

uv_file nt_guard_start(const char *port)
{
    nt_strings arguments = {0};
    uv_file connection;

    nt_strings_add(&arguments, port);
    connection = nt_helper_start("guard", &arguments);
    nt_strings_free(&arguments);
    return connection;
}

static void on_arrival(void *owner, const nt_arrival *arrival)
{
    (void)owner;
    nt_runtime_resume(arrival->runtime);
}

/* One look can miss a process that forks and exits under it, so two must agree. */
static void look(void *owner)
{
    guard *g = owner;
    nt_error ignored;

    /* The dying recorder may hold the address a moment longer. */
    if (!g->port)
        nt_port_open(&g->loop, g->address, NT_ACCESS_JOB, on_arrival, g, &g->port, &ignored);
    g->empty_looks = nt_job_has_members(g->address) ? 0 : g->empty_looks + 1;
    if (g->empty_looks < 2)
        nt_timer_start(g->look, LOOK_PERIOD);
    else
        nt_port_close(g->port);
}

static void on_starter(void *owner, const cJSON *message)
{
    guard *g = owner;

    nt_channel_close(g->starter);
    if (!message)
        look(g);
}

void nt_guard(const char *port, nt_helper *helper, uv_file starter)
{
    guard g = {.address = port};

    nt_helper_release(helper);
    nt_helper_leave_folder();
    nt_raise_descriptor_limit();
    uv_loop_init(&g.loop);
    g.look = nt_timer_new(&g.loop, look, &g);
    g.starter = nt_channel_open(nt_conn_adopt(&g.loop, starter), on_starter, &g);
    uv_run(&g.loop, UV_RUN_DEFAULT);
    nt_timer_free(g.look);
    nt_loop_finish(&g.loop);
}
