#include "support/remote_memory.h"

#include <errno.h>
#include <unistd.h>

#include "support/proc_files.h"

int jl_remote_open(uint32_t pid, uint32_t tid)
{
    return jl_thread_file_open(pid, tid, "mem");
}

ssize_t jl_remote_pread(int descriptor, uint64_t address, void *out, size_t size)
{
    return address > INT64_MAX ? -1 : pread(descriptor, out, size, (off_t)address);
}

size_t jl_remote_read_ranges(uint32_t tid, const struct iovec *remote, const struct iovec *local,
                             size_t count)
{
    ssize_t size = process_vm_readv((pid_t)tid, local, count, remote, count, 0);
    return size < 0 ? 0 : (size_t)size;
}

size_t jl_remote_read(uint32_t tid, uint64_t address, void *out, size_t size)
{
    struct iovec local = {out, size}, remote = {(void *)(uintptr_t)address, size};
    ssize_t count = process_vm_readv((pid_t)tid, &local, 1, &remote, 1, 0);
    if (count < 0 && (errno == ENOSYS || errno == EPERM)) { /* some sandboxes filter the call */
        int descriptor = jl_remote_open(tid, tid);
        if (descriptor < 0)
            return 0;
        count = jl_remote_pread(descriptor, address, out, size);
        close(descriptor);
    }
    return count < 0 ? 0 : (size_t)count;
}
