/* Stands in for the Unix tool whose name it has been given, as far as tests/apps/Stuck needs it. */
#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    const char *name = strrchr(argv[0], '\\') ? strrchr(argv[0], '\\') + 1 : argv[0];
    long lines = strncmp(name, "dd", 2) == 0 ? 100000 : argc > 1 ? strtol(argv[1], NULL, 10) : 0;

    if (strncmp(name, "false", 5) == 0)
        return 1;
    _setmode(_fileno(stdout), _O_BINARY);
    for (long line = 1; line <= lines; line++)
        printf("%ld\n", line);
    for (int c; !lines && (c = getchar()) != EOF;) /* cat, or sort */
        putchar(c);
    return 0;
}
