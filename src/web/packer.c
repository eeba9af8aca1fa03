#include "web/packer.h"

#include "support/must.h"

static void put_group(struct jl_base64 *encoder)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (unsigned i = 0; i < 4; i++) {
        const char *digit =
            i > encoder->byte_count ? "=" : &digits[encoder->bits >> (18 - 6 * i) & 63];
        jl_sink_char(encoder->out, *digit);
    }
    encoder->bits = encoder->byte_count = 0;
}

void jl_base64_add(struct jl_base64 *encoder, const void *bytes, size_t size)
{
    for (const unsigned char *byte = bytes; size; byte++, size--) {
        encoder->bits |= (uint32_t)*byte << (16 - 8 * encoder->byte_count);
        if (++encoder->byte_count == 3)
            put_group(encoder);
    }
}

void jl_base64_finish(struct jl_base64 *encoder)
{
    if (encoder->byte_count)
        put_group(encoder);
}

static void run_deflate(struct jl_packer *packer, int flush)
{
    unsigned char packed[16384];
    do {
        packer->stream.next_out = packed;
        packer->stream.avail_out = sizeof packed;
        deflate(&packer->stream, flush);
        jl_base64_add(&packer->encoder, packed, sizeof packed - packer->stream.avail_out);
    } while (packer->stream.avail_out == 0);
    packer->stream.next_out = NULL;
}

static int pack(void *context, const void *bytes, size_t size)
{
    struct jl_packer *packer = context;
    packer->stream.next_in = bytes;
    packer->stream.avail_in = (uInt)size;
    run_deflate(packer, Z_NO_FLUSH);
    return packer->encoder.out->error;
}

void jl_packer_init(struct jl_packer *packer, struct jl_sink *out)
{
    jl_sink_init(&packer->sink, pack, packer);
    packer->stream = (z_stream){0};
    packer->encoder = (struct jl_base64){.out = out};
    /* Higher levels take several times as long over sample columns, for a few per cent. */
    JL_MUST(deflateInit(&packer->stream, Z_BEST_SPEED) == Z_OK);
}

void jl_packer_finish(struct jl_packer *packer)
{
    if (!jl_sink_flush(&packer->sink))
        jl_sink_fail(packer->encoder.out, packer->sink.error);
    run_deflate(packer, Z_FINISH);
    deflateEnd(&packer->stream);
    jl_base64_finish(&packer->encoder);
}
