#include "ntrace/cli/command.h"
#include "ntrace/os/self.h"

int main(int argc, char **argv)
{
    nt_strings arguments = {0};
    int exit_code;

    nt_self_init(argc, argv, &arguments);
    exit_code = nt_dispatch(&arguments);
    nt_strings_free(&arguments);
    return exit_code;
}
