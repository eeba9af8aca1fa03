/* The export formats that only the command writes, and what they share. */
#ifndef JL_VIEWS_FORMATS_H
#define JL_VIEWS_FORMATS_H

#include "profile/calls.h"
#include "profile/export.h"

jl_exporter jl_export_otlp;
jl_exporter jl_export_pprof;
jl_exporter jl_export_speedscope;
jl_exporter jl_export_svg;

/* Numbers the frames of a format that has no tiers, from 1, in the order of first use. */
struct jl_frame_list {
    const struct jl_profile *profile;
    bool split_tiers;
    JL_ARRAY(struct jl_call) calls;
    struct jl_map numbers;
};

uint32_t jl_frame_number(struct jl_frame_list *frames, struct jl_call call);
void jl_frame_list_deinit(struct jl_frame_list *frames);

/* The function's name, with "[TIER]" if tiers are split. The caller frees it. */
char *jl_frame_name(const struct jl_profile *profile, struct jl_call call, bool split_tiers);

#endif
