/* A sink that deflates what it is given and passes it on in base 64, as a page can carry it. */
#ifndef JL_WEB_PACKER_H
#define JL_WEB_PACKER_H

#define ZLIB_CONST
#include <zlib.h>

#include "profile/sink.h"

struct jl_base64 {
    struct jl_sink *out;
    uint32_t bits;
    unsigned byte_count; /* in bits */
};

/* Encodes bytes in any number of pieces. Begin with just `out` set. */
void jl_base64_add(struct jl_base64 *encoder, const void *bytes, size_t size);
void jl_base64_finish(struct jl_base64 *encoder);

struct jl_packer {
    struct jl_sink sink;
    z_stream stream;
    struct jl_base64 encoder;
};

void jl_packer_init(struct jl_packer *packer, struct jl_sink *out);
void jl_packer_finish(struct jl_packer *packer);

#endif
