#include "views/annotation.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "arch/binary.h"
#include "base/text.h"
#include "profile/calls.h"
#include "support/must.h"
#include "symbols/image.h"

enum {
    LARGEST_CODE = 4 << 20,
    LONGEST_TARGET_NAME = 200
};

#define SEVERAL_FUNCTIONS UINT64_MAX

struct binary {
    struct jl_image *image;
    const char *refusal; /* both are NULL until it is first needed */
};

struct jl_disassembler {
    const struct jl_profile *profile;
    struct binary *binaries;         /* for each module */
    struct jl_map function_at;       /* by module and address of a code's start */
    const struct jl_binary_abi *abi; /* NULL for an unknown CPU */
};

struct jl_disassembler *jl_disassembler_create(const struct jl_profile *profile)
{
    struct jl_disassembler *self = jl_must_alloc(1, sizeof *self);
    self->profile = profile;
    self->binaries = jl_must_alloc(profile->modules.count, sizeof *self->binaries);
    for (size_t i = 1; i < profile->codes.count; i++) {
        const struct jl_code *code = &profile->codes.items[i];
        uint64_t key = jl_hash_pair(code->module, code->address);
        uint64_t known = jl_map_get(&self->function_at, key);
        if (code->function && !(code->flags & JL_CODE_UNNAMED))
            JL_MUST(
                jl_map_put(&self->function_at, key,
                           known && known != code->function ? SEVERAL_FUNCTIONS : code->function));
    }
    const struct jl_cpu *cpu = jl_cpu_for(profile->facts.arch);
    self->abi = cpu ? jl_binary_abi_for(cpu->elf_machine) : NULL;
    return self;
}

void jl_disassembler_destroy(struct jl_disassembler *disassembler)
{
    if (!disassembler)
        return;
    for (size_t i = 0; i < disassembler->profile->modules.count; i++)
        jl_image_destroy(disassembler->binaries[i].image);
    free(disassembler->binaries);
    jl_map_deinit(&disassembler->function_at);
    free(disassembler);
}

static bool has_build_id(const struct jl_image *image, const char *hex)
{
    const unsigned char *bytes;
    size_t size = jl_image_build_id(image, &bytes);
    if (strlen(hex) != 2 * size)
        return false;
    for (size_t i = 0; i < size; i++) {
        char pair[3];
        snprintf(pair, sizeof pair, "%02x", bytes[i]);
        if (strncasecmp(pair, hex + 2 * i, 2) != 0)
            return false;
    }
    return true;
}

static struct binary open_binary(const struct jl_profile *profile, const struct jl_module *module)
{
    const char *path = jl_profile_text(profile, module->path);
    if (module->kind == JL_MODULE_KERNEL)
        return (struct binary){.refusal = "the kernel's code is not kept"};
    if (!module->build_id)
        return (struct binary){.refusal = "the binary has no build id to check it by"};
    struct stat status;
    struct jl_error error;
    bool is_file = *path == '/' && stat(path, &status) == 0 && S_ISREG(status.st_mode);
    int fd = is_file ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    struct jl_image *image =
        fd < 0 ? NULL : jl_image_open(fd, path, &(struct jl_debug_search){0}, &error);
    if (!image)
        return (struct binary){.refusal = "the binary is missing or cannot be read"};
    if (has_build_id(image, jl_profile_text(profile, module->build_id)))
        return (struct binary){image};
    jl_image_destroy(image);
    return (struct binary){.refusal =
                               "the binary has changed since the recording (its build id differs)"};
}

static const unsigned char *find_bytes(struct jl_disassembler *self, const struct jl_code *code,
                                       const char **refusal)
{
    if (code->bytes)
        return code->bytes;
    if (jl_tier_is_generated(code->tier) && !self->profile->modules.items[code->module].build_id) {
        *refusal = code->tier == JL_TIER_INTERPRETED ? "interpreted code has no machine code"
                                                     : "its machine code was not recorded";
        return NULL;
    }
    struct binary *binary = &self->binaries[code->module];
    if (!binary->image && !binary->refusal)
        *binary = open_binary(self->profile, &self->profile->modules.items[code->module]);
    struct jl_piece segment;
    if (binary->image && jl_image_segment_at(binary->image, code->address, &segment) &&
        code->size <= segment.size - (code->address - segment.address))
        return segment.bytes + (code->address - segment.address);
    *refusal = binary->image ? "the binary has no code at its address" : binary->refusal;
    return NULL;
}

static const char *name_at(struct jl_disassembler *self, const struct jl_code *code,
                           uint64_t address)
{
    struct jl_image *image = self->binaries[code->module].image;
    struct jl_symbol symbol;
    if (image && !self->profile->is_extract && jl_image_symbol_at(image, address, &symbol) &&
        symbol.start == address)
        return symbol.name;
    uint64_t function = jl_map_get(&self->function_at, jl_hash_pair(code->module, address));
    return function && function != SEVERAL_FUNCTIONS
               ? jl_function_name(self->profile, (uint32_t)function)
               : NULL;
}

struct decoded {
    uint32_t size, jump;
    char text[256 + LONGEST_TARGET_NAME];
};

static void note_target(struct jl_disassembler *self, const struct jl_code *code, uint64_t target,
                        struct decoded *decoded)
{
    size_t length = strlen(decoded->text);
    if (target - code->address < code->size) {
        decoded->jump = (uint32_t)(target - code->address);
        snprintf(decoded->text + length, sizeof decoded->text - length, " <+0x%x>", decoded->jump);
        return;
    }
    const char *name = name_at(self, code, target);
    if (name) {
        char clean[LONGEST_TARGET_NAME - 4];
        jl_text_clean_copy(clean, sizeof clean, name, strlen(name));
        snprintf(decoded->text + length, sizeof decoded->text - length, " <%s>", clean);
    }
}

static void decode(struct jl_disassembler *self, const struct jl_code *code,
                   const unsigned char *bytes, uint32_t offset, struct decoded *decoded)
{
    struct jl_piece rest = {code->address + offset, code->size - offset, bytes + offset};
    struct jl_instruction_text instruction;
    if (!self->abi || !self->abi->disassemble(rest, &instruction)) {
        instruction = (struct jl_instruction_text){.size = 1};
        snprintf(instruction.text, sizeof instruction.text, ".byte 0x%02x", *rest.bytes);
    }
    decoded->size = instruction.size;
    decoded->jump = JL_NO_JUMP;
    snprintf(decoded->text, sizeof decoded->text, "%s", instruction.text);
    if (instruction.has_target)
        note_target(self, code, instruction.target, decoded);
}

void jl_disassemble(struct jl_disassembler *disassembler, uint32_t row,
                    struct jl_disassembly *disassembly)
{
    const struct jl_profile *profile = disassembler->profile;
    const struct jl_code *code = &profile->codes.items[row < profile->codes.count ? row : 0];
    *disassembly = (struct jl_disassembly){.refusal = NULL};
    const unsigned char *bytes = NULL;
    if (code->size > LARGEST_CODE)
        disassembly->refusal = "it is larger than 4 MiB";
    else
        bytes = find_bytes(disassembler, code, &disassembly->refusal);
    if (bytes && !code->size)
        disassembly->refusal = "its size is not known";
    struct decoded decoded;
    for (uint32_t offset = 0; bytes && offset < code->size; offset += decoded.size) {
        decode(disassembler, code, bytes, offset, &decoded);
        const char *text = jl_arena_string(&disassembly->texts, decoded.text, strlen(decoded.text));
        JL_MUST(text);
        JL_PUSH(&disassembly->instructions,
                (struct jl_listed_instruction){offset, decoded.size, decoded.jump, text});
    }
}

void jl_disassembly_deinit(struct jl_disassembly *disassembly)
{
    JL_ARRAY_FREE(&disassembly->instructions);
    jl_arena_deinit(&disassembly->texts);
}
