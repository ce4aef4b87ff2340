#include <string.h>

#include "../term.h"
#include "ntrace/ipc/port.h"
#include "session.h"

static void print_variable(const char *line)
{
    if (strpbrk(line, NT_WORD_BREAKS))
        nt_warn("%.*s holds a space, at which `export $(ntrace env)` cuts it; export each line "
                "in quotes",
                (int)strcspn(line, "="), line);
    nt_print("%s\n", line);
}

static int run(void *settings, const nt_words *words)
{
    nt_error error;
    cJSON *entry = nt_session_find_live(nt_first_operand(words), &error);
    const char *session = nt_json_text(entry, "session"), *port = nt_json_text(entry, "port");
    bool listens = *port && !nt_address_is_tcp(port);

    (void)settings;
    if (listens) {
        nt_strings lines = {0};

        /* A suspending port that is still exported after the stop would hang every process. */
        nt_port_environment(port, false, &lines);
        nt_strings_format(&lines, NT_SESSION_VARIABLE "=%s", session);
        for (size_t i = 0; i < lines.count; i++)
            print_variable(lines.items[i]);
        nt_strings_free(&lines);
    } else if (entry) {
        nt_fail(
            &error, NT_E_NO_SESSION,
            "session '%s' has no local port to join; start one with no target, or with a command",
            session);
    }
    cJSON_Delete(entry);
    return listens ? NT_EXIT_OK : nt_complain(&error);
}

const nt_command nt_env_command = {
    .name = "env",
    .summary = "Print the variables that make later processes join a session",
    .usage = "[SESSION]",
    .description =
        "The lines are KEY=VALUE, unquoted. They do no harm once the session has stopped.",
    .examples =
        "# In a shell\nexport $(ntrace env ci)\n# For the later steps of a GitHub Actions job\n"
        "ntrace env ci >> \"$GITHUB_ENV\"",
    .most_operands = 1,
    .run = run,
};
