/* What the decoders of all CPUs have in common: their read-ahead, and their budget. */
#ifndef JL_ARCH_ANALYSIS_DECODER_H
#define JL_ARCH_ANALYSIS_DECODER_H

#include "unwind/code_source.h"

/* Reads ahead of the instructions that it is asked for. Zero all but the source. */
struct jl_decoder {
    const struct jl_code_source *source;
    uint64_t decoded;    /* instructions so far: the measure of work */
    uint64_t work_limit; /* no new analysis starts once `decoded` has reached this */
    uint64_t window_start;
    size_t window_size;
    unsigned char window[256];
};

static inline bool jl_decoder_has_budget(const struct jl_decoder *decoder)
{
    const int64_t *shared = decoder->source->work_left;
    return decoder->decoded < decoder->work_limit && (!shared || *shared > 0);
}

/* Between samples, so it also drops the read-ahead. */
static inline void jl_decoder_grant(struct jl_decoder *decoder, uint64_t instructions)
{
    const uint64_t max_saved = 4000000, max = decoder->decoded + max_saved;
    decoder->window_size = 0;
    decoder->work_limit =
        decoder->work_limit >= max ? max : JL_MIN(max, decoder->work_limit + instructions);
}

#endif
