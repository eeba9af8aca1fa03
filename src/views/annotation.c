#include "views/annotation.h"

#include <Zydis/Zydis.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/text.h"
#include "profile/calls.h"
#include "support/must.h"
#include "symbols/image.h"

enum {
    LARGEST_CODE = 4 << 20,
    LONGEST_TARGET_NAME = 200,
    AARCH64_INSTRUCTION_BYTES = 4
};

#define SEVERAL_FUNCTIONS UINT64_MAX

struct binary {
    struct jl_image *image;
    const char *refusal; /* both are NULL until it is first needed */
};

struct jl_disassembler {
    const struct jl_profile *profile;
    struct binary *binaries;   /* for each module */
    struct jl_map function_at; /* by module and address of a code's start */
    ZydisDecoder decoder;
    ZydisFormatter formatter;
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
    ZydisDecoderInit(&self->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisFormatterInit(&self->formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    ZydisFormatterSetProperty(&self->formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    ZydisFormatterSetProperty(&self->formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                              (ZyanUPointer)ZYDIS_PADDING_DISABLED);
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

static bool decode_x86(struct jl_disassembler *self, const struct jl_code *code,
                       const unsigned char *bytes, uint32_t offset, struct decoded *decoded)
{
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    uint64_t address = code->address + offset;
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&self->decoder, bytes + offset, code->size - offset,
                                             &instruction, operands)) ||
        !ZYAN_SUCCESS(ZydisFormatterFormatInstruction(
            &self->formatter, &instruction, operands, instruction.operand_count_visible,
            decoded->text, sizeof decoded->text - LONGEST_TARGET_NAME, address, NULL)))
        return false;
    decoded->size = instruction.length;
    ZyanU64 target;
    if (instruction.operand_count_visible && operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
        operands[0].imm.is_relative &&
        ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&instruction, &operands[0], address, &target)))
        note_target(self, code, target, decoded);
    return true;
}

/* There is no decoder for AArch64, whose words are shown as an assembler would take them. */
static void decode(struct jl_disassembler *self, const struct jl_code *code,
                   const unsigned char *bytes, uint32_t offset, struct decoded *decoded)
{
    enum jl_arch arch = self->profile->facts.arch;
    const unsigned char *at = bytes + offset;
    decoded->jump = JL_NO_JUMP;
    if (arch == JL_ARCH_X86_64 && decode_x86(self, code, bytes, offset, decoded))
        return;
    if (arch == JL_ARCH_AARCH64 && code->size - offset >= AARCH64_INSTRUCTION_BYTES) {
        decoded->size = AARCH64_INSTRUCTION_BYTES;
        snprintf(decoded->text, sizeof decoded->text, ".inst 0x%02x%02x%02x%02x", at[3], at[2],
                 at[1], at[0]);
    } else {
        decoded->size = 1;
        snprintf(decoded->text, sizeof decoded->text, ".byte 0x%02x", at[0]);
    }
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
