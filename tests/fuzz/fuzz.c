#include "fuzz.h"

#include <fcntl.h>
#include <unistd.h>

#include "support/must.h"
#include "unwind/walk.h"

static char *folder, *file_path;
static volatile uint64_t what_was_read;

static void remove_folder(void)
{
    if (file_path)
        unlink(file_path);
    rmdir(folder);
}

const char *fuzz_folder(void)
{
    if (!folder) {
        const char *parent = getenv("TMPDIR");
        folder = jl_must_format("%s/jitlens-fuzz-XXXXXX", parent ? parent : "/tmp");
        FUZZ_CHECK(mkdtemp(folder) && !atexit(remove_folder));
    }
    return folder;
}

const char *fuzz_file(const char *name, const uint8_t *data, size_t size)
{
    if (!file_path)
        file_path = jl_must_format("%s/%s", fuzz_folder(), name);
    unlink(file_path); /* cutting it short instead would make ext4 write it to disk */
    int fd = open(file_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    FUZZ_CHECK(fd >= 0 && write(fd, data, size) == (ssize_t)size && !close(fd));
    return file_path;
}

void fuzz_read_bytes(const void *bytes, size_t size)
{
    if (size)
        what_was_read = (uintptr_t)memchr(bytes, 0xa5, size) + ((const uint8_t *)bytes)[size - 1];
}

void fuzz_read_text(const char *text)
{
    if (text)
        what_was_read = strlen(text);
}

void fuzz_step(const struct jl_cpu *cpu, const struct jl_rule *rule, struct jl_cursor stack)
{
    const uint64_t bottom = 0x7ffc0000;
    struct jl_piece piece = {bottom, stack.size, stack.data};
    struct jl_memory memory = {.pieces = &piece, .piece_count = 1};
    struct jl_walk walk = {.cpu = cpu, .memory = &memory, .registers.pc.address = 0x1000};
    for (unsigned number = 0; number < JL_REGISTER_COUNT; number++)
        jl_register_set(&walk.registers, number, bottom + (number == cpu->sp ? 0 : 8 * number));
    for (int i = 0; rule && i < 4 && jl_walk_step(&walk, rule) == JL_STEPPED; i++)
        FUZZ_CHECK(jl_register_known(&walk.registers, cpu->sp));
}
