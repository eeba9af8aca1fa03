/* The command's reader of binaries, with the parts of elfutils and libiberty that it calls. */
#include "fuzz.h"
#include "symbols/image.h"

static void look_at(struct jl_image *image, uint64_t address)
{
    struct jl_symbol symbol;
    if (jl_image_symbol_at(image, address, &symbol)) {
        FUZZ_CHECK(address - symbol.start < symbol.size);
        fuzz_read_text(symbol.name);
    }
    struct jl_go_frame frame;
    if (jl_image_go_frame_at(image, address, &frame))
        FUZZ_CHECK(frame.size >= 0);
    struct jl_source_frame frames[4];
    for (size_t i = jl_image_source_at(image, address, frames, JL_COUNT_OF(frames)); i--;) {
        fuzz_read_text(frames[i].function);
        fuzz_read_text(frames[i].function_file);
        fuzz_read_text(frames[i].file);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct jl_image *image = jl_image_from_bytes(data, size, "/nowhere/image");
    if (!image)
        return 0;
    struct jl_piece piece, header;
    struct jl_symbol symbol;
    uint64_t bias;
    jl_image_bias(image, 0x10000, 0x1000, 0x1000, &bias);
    if (jl_image_eh_frame(image, &piece, &header)) {
        fuzz_read_bytes(piece.bytes, piece.size);
        fuzz_read_bytes(header.bytes, header.size);
    }
    if (jl_image_debug_frame(image, &piece))
        fuzz_read_bytes(piece.bytes, piece.size);
    jl_image_find_symbol(image, "main", &symbol);
    if (jl_image_segment_at(image, jl_image_entry(image), &piece)) {
        fuzz_read_bytes(piece.bytes, piece.size);
        for (size_t offset = 0; offset < piece.size; offset += piece.size / 64 + 1)
            look_at(image, piece.address + offset);
    }
    jl_image_destroy(image);
    return 0;
}
