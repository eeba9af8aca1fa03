/* The samples and markers that an embedder adds. */
#ifndef JL_BUILTIN_BY_HAND_H
#define JL_BUILTIN_BY_HAND_H

#include "builtin/recorder.h"

struct jl_hand_sampler {
    struct jl_recorder *recorder;
    struct jl_code_space *space;
    uint16_t event;
    bool has_samples;
    struct jl_walker *walker; /* made when it is first needed; the owner destroys it */
};

/* These check what the embedder gave, and copy it into this version's struct. */
enum jitlens_status jl_hand_take_sample(struct jitlens_sample *ours,
                                        const struct jitlens_sample *given);
enum jitlens_status jl_hand_take_marker(struct jitlens_marker *ours,
                                        const struct jitlens_marker *given, uint64_t now);

/* One thread at a time. A walk of the real stack begins at the frame that caller lies in. */
enum jitlens_status jl_hand_record_sample(struct jl_hand_sampler *hand,
                                          const struct jitlens_sample *given, uintptr_t caller,
                                          uint64_t time);
enum jitlens_status jl_hand_record_marker(struct jl_hand_sampler *hand,
                                          const struct jitlens_marker *given);

#endif
