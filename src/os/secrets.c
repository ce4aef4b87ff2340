#include "ntrace/os/secrets.h"

#include <string.h>

#include "ntrace/os/process.h"

static nt_secrets own;
static nt_pool own_variables; /* most of a job's are the same, and need no second search */

/* A helper has the command line of `collect`, so its own secrets include the launched command's. */
static void find_own(void)
{
    nt_strings arguments = {0};
    uv_env_item_t *variables = NULL;
    int count = 0;

    uv_os_environ(&variables, &count);
    for (int i = 0; i < count; i++) {
        char *assignment = nt_format("%s=%s", variables[i].name, variables[i].value);

        nt_secrets_add_variable(&own, assignment);
        nt_intern(&own_variables, assignment, strlen(assignment));
        free(assignment);
    }
    uv_os_free_environ(variables, count);
    nt_process_arguments(uv_os_getpid(), &arguments);
    nt_secrets_add_command(&own, &arguments);
    nt_strings_free(&arguments);
}

const nt_secrets *nt_own_secrets(void)
{
    static uv_once_t once = UV_ONCE_INIT;

    uv_once(&once, find_own);
    return &own;
}

nt_secrets nt_process_secrets(uv_pid_t pid, const nt_strings *arguments)
{
    nt_strings variables = nt_process_environment(pid);
    nt_secrets secrets = {0};

    nt_secrets_add_all(&secrets, nt_own_secrets());
    nt_secrets_add_command(&secrets, arguments);
    for (size_t i = 0; i < variables.count; i++)
        if (nt_pool_find(&own_variables, variables.items[i], strlen(variables.items[i])) ==
            NT_NOT_INTERNED)
            nt_secrets_add_variable(&secrets, variables.items[i]);
    nt_strings_free(&variables);
    return secrets;
}
