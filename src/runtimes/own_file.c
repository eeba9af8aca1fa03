#include "runtimes/own_file.h"

#include "base/text.h"
#include "support/must.h"

bool jl_own_file_open(struct jl_jit_file *file, const struct jl_identity *identity,
                      struct jl_host *host, char *path)
{
    bool is_open = jl_jit_file_open(file, identity, host, path);
    free(path);
    file->is_ours = is_open && !jl_is_older_than_process(host, identity, &file->status);
    if (is_open && !file->is_ours)
        jl_jit_file_close(file);
    return file->is_ours;
}

void jl_own_file_remove_beside(const struct jl_jit_file *file, const struct jl_identity *identity,
                               const char *name)
{
    struct jl_jit_file other;
    int length = (int)(jl_base_name(file->path) - file->path);
    if (!jl_own_file_open(&other, identity, file->host,
                          jl_must_format("%.*s%s", length, file->path, name)))
        return;
    jl_jit_file_remove(&other);
    jl_jit_file_close(&other);
}
