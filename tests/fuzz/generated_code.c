#include "generated_code.h"

#include <fcntl.h>
#include <unistd.h>

#include "support/must.h"
#include "target/code_details.h"
#include "target/generated.h"

static JL_ARRAY(struct jl_generated_code) codes_seen;

static void read_code(struct jl_generated_code *code, void *context)
{
    (void)context;
    struct jl_cursor frames;
    uint64_t address;
    const char *file = NULL;
    uint32_t line;
    fuzz_read_text(jl_code_name(code));
    if (jl_code_bytes(code))
        fuzz_read_bytes(jl_code_bytes(code), code->size);
    if (jl_code_frames(code, &frames, &address))
        fuzz_read_bytes(frames.data, frames.size);
    if (jl_code_line_at(code, code->size / 2, &file, &line))
        fuzz_read_text(file);
    JL_PUSH(&codes_seen, *code);
}

static void look_up_all(struct jl_generated *generated)
{
    codes_seen.count = 0;
    jl_code_map_visit(&generated->dumped_codes, read_code, NULL);
    if (generated->map)
        jl_code_map_visit(&generated->map->codes, read_code, NULL);
    for (size_t i = 0; i < codes_seen.count; i++) {
        const struct jl_generated_code *seen = &codes_seen.items[i];
        uint64_t address = seen->address + seen->size / 2;
        const struct jl_generated_code *found =
            jl_generated_find(generated, address, seen->latest).code;
        FUZZ_CHECK(!found || address - found->address < found->size);
    }
}

static uint64_t time_of_ticks(const void *context, uint64_t ticks)
{
    (void)context;
    return ticks / 3;
}

void fuzz_generated_code(const char *file_name, const uint8_t *data, size_t size)
{
    const char *folder = fuzz_folder(), *path = fuzz_file(file_name, data, size / 2);
    struct jl_host host = {.is_live = size % 2,
                           .is_monotonic = size % 3,
                           .time_of_ticks = time_of_ticks,
                           .jit_directories = &folder,
                           .jit_directory_count = 1,
                           .batch = 1};
    struct jl_identity identity = {.pid = 1, .own_pid = 1, .user = getuid(), .is_user_known = true};
    struct jl_generated *generated = jl_generated_create(&host, &identity, NULL, 0);
    size_t rest = size - size / 2;
    for (int half = 0; half < 2; half++) {
        if (half == !host.is_live && jl_is_jitdump_path(path))
            jl_generated_add_dump(generated, path, 1, false);
        if (half || host.is_live)
            jl_generated_update(generated);
        int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
        FUZZ_CHECK((half || write(fd, data + size / 2, rest) == (ssize_t)rest) && !close(fd));
        host.batch++;
    }
    jl_generated_finish(generated, false);
    look_up_all(generated);
    jl_generated_prune(generated, UINT64_MAX);
    look_up_all(generated);
    jl_generated_release(generated);
    jl_host_deinit(&host);
}
