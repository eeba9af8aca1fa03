/*
 * One ELF file: its code, unwind sections, names and lines. Addresses here are as linked. Each part
 * is read when it is first asked for, and what is returned lasts as long as the image.
 */
#ifndef JL_SYMBOLS_IMAGE_H
#define JL_SYMBOLS_IMAGE_H

#include "arch/cpu.h"
#include "support/file_bytes.h"
#include "support/message.h"
#include "symbols/debug_search.h"
#include "symbols/symbol.h"

#define JL_VDSO_PATH "[vdso]"

struct jl_image;

/* Takes over fd, also on failure, and does not keep it open. Returns NULL on failure. */
struct jl_image *jl_image_open(int fd, const char *path, const struct jl_debug_search *search,
                               struct jl_error *error);
/* The same for a file in memory, which it takes over. */
struct jl_image *jl_image_adopt(struct jl_file_bytes file, const char *path,
                                const struct jl_debug_search *search, struct jl_error *error);
struct jl_image *jl_image_from_bytes(const void *bytes, size_t size, const char *name); /* copies */
void jl_image_destroy(struct jl_image *image); /* accepts NULL */

/* Whether the head of its file, or of a debug file, has been written over since opening. */
bool jl_image_is_overwritten(const struct jl_image *image);

enum jl_arch jl_image_arch(const struct jl_image *image);
uint64_t jl_image_entry(const struct jl_image *image);
size_t jl_image_build_id(const struct jl_image *image, const unsigned char **bytes); /* 0: none */

struct jl_load_segment {
    uint64_t address, offset, size; /* the size is that in the file */
    bool is_code;
};

/* Goes through the loaded segments. False past the last. */
bool jl_image_load_segment(const struct jl_image *image, size_t index,
                           struct jl_load_segment *segment);

/* What to subtract from addresses in an executable mapping of the file to get them as linked. */
bool jl_image_bias(const struct jl_image *image, uint64_t start, uint64_t size, uint64_t offset,
                   uint64_t *bias);

/* The whole loaded segment that holds an address, as it is in the file. */
bool jl_image_segment_at(const struct jl_image *image, uint64_t address, struct jl_piece *segment);

/* These work without section headers, and look in the debug file, where that can help. */
bool jl_image_eh_frame(struct jl_image *image, struct jl_piece *frames, struct jl_piece *header);
bool jl_image_debug_frame(struct jl_image *image, struct jl_piece *frames);

/* Only a function that really covers the address: never merely the nearest one below it. */
bool jl_image_symbol_at(struct jl_image *image, uint64_t address, struct jl_symbol *symbol);

/* A function, variable or thread-local by its linker name. A thread-local gives its offset. */
bool jl_image_find_symbol(struct jl_image *image, const char *name, struct jl_symbol *symbol);

/* Whether its own tables have such a symbol. Seeks no debug file. */
bool jl_image_defines(const struct jl_image *image, const char *name);

/* Where a program's own thread-local lies from the thread pointer. Seeks no debug file. */
bool jl_image_thread_local(const struct jl_image *program, const char *name, int32_t *offset);

bool jl_image_has_go_code(const struct jl_image *image);
bool jl_image_go_frame_at(struct jl_image *image, uint64_t address, struct jl_go_frame *frame);

/* Finds the debug data now. A separate file, which is slow to unpack, is read in the background. */
void jl_image_prepare_source(struct jl_image *image);
bool jl_image_is_loading(const struct jl_image *image); /* a look-up would wait for that */

/* The physical function first, then those inlined into it. Returns 0 without debug data. */
size_t jl_image_source_at(struct jl_image *image, uint64_t address, struct jl_source_frame *frames,
                          size_t capacity);

#endif
