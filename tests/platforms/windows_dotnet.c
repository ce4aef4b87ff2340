/* dotnet.exe for the runtimes that the tests take from NuGet, which has all of .NET but that file.
 * Like the real one it leaves everything to hostfxr.dll, which here lies beside it. */

#include <stdio.h>
#include <windows.h>

typedef int (*host_main)(int argc, wchar_t **argv);

int wmain(int argc, wchar_t **argv);

int wmain(int argc, wchar_t **argv)
{
    HMODULE host = LoadLibraryW(L"hostfxr.dll");
    FARPROC entry = host ? GetProcAddress(host, "hostfxr_main") : NULL;

    if (!entry) {
        fprintf(stderr, "dotnet: cannot load hostfxr.dll: error %lu\n", GetLastError());
        return 1;
    }
    return ((host_main)(void (*)(void))entry)(argc, argv);
}
