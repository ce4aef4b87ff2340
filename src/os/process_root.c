#include "ntrace/os/process_root.h"

#include "ntrace/os/file.h"

/* A folder alone would not do: its mounts come apart when their namespace ends. */
nt_process_root nt_process_root_hold(uv_pid_t pid)
{
    nt_process_root root = {0};
#ifdef __linux__
    char *mounts = nt_format("/proc/%d/ns/mnt", pid), *folder = nt_format("/proc/%d/root", pid);

    if (!nt_same_file(mounts, "/proc/self/ns/mnt")) {
        root.mounts = nt_file_open(mounts, UV_FS_O_RDONLY);
        root.folder = root.mounts < 0 ? -1 : nt_file_open(folder, O_PATH);
        if (root.folder >= 0)
            root.path = nt_format("/proc/self/fd/%d", root.folder);
        else if (root.mounts >= 0)
            nt_file_close(root.mounts);
    }
    free(mounts);
    free(folder);
#else
    (void)pid;
#endif
    return root;
}

void nt_process_root_release(nt_process_root *root)
{
    if (root->path) {
        nt_file_close(root->folder);
        nt_file_close(root->mounts);
    }
    free(root->path);
    *root = (nt_process_root){0};
}
