#include <inttypes.h>

#include "../term.h"
#include "ntrace/cli/command.h"
#include "ntrace/ipc/providers.h"

static void print_table(const nt_provider_profile *table, const char *prefix)
{
    for (const nt_provider_profile *profile = table; profile->name; profile++) {
        nt_print("%s%s\n    %s\n", prefix, profile->name, profile->description);
        for (size_t i = 0; i < NT_COUNT(profile->providers) && profile->providers[i].name; i++) {
            const nt_provider *provider = &profile->providers[i];

            nt_print("    %s:0x%" PRIX64 ":%" PRIu32 "%s\n", provider->name, provider->keywords,
                     provider->level, provider->arguments ? ":..." : "");
        }
    }
}

static int run(void *settings, const nt_words *words)
{
    (void)settings;
    (void)words;
    print_table(nt_provider_profiles, "");
    print_table(nt_provider_additions, "--with ");
    return NT_EXIT_OK;
}

const nt_command nt_list_profiles_command = {
    .name = "list-profiles",
    .summary = "List the sets of providers that --profile and --with take",
    .usage = "",
    .examples = "# Use two of them\nntrace collect --profile gc-verbose,dotnet-sampled-thread-time "
                "-- dotnet app.dll",
    .run = run,
};
