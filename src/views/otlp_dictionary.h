/*
 * OTLP's ProfilesDictionary: the tables that all profiles of a message refer to by position. It
 * holds each item once, and only those that were asked for.
 */
#ifndef JL_VIEWS_OTLP_DICTIONARY_H
#define JL_VIEWS_OTLP_DICTIONARY_H

#include "base/buffer.h"
#include "profile/profile.h"

struct jl_otlp_dictionary;

struct jl_otlp_dictionary *jl_otlp_dictionary_create(const struct jl_profile *profile,
                                                     bool split_tiers);
void jl_otlp_dictionary_destroy(struct jl_otlp_dictionary *dictionary);

/* An attribute's value: the text, or without one the number. */
struct jl_otlp_value {
    const char *text;
    uint64_t number;
    bool is_bool;
};

/* Puts an AnyValue. */
void jl_otlp_put_value(struct jl_buffer *message, unsigned field, struct jl_otlp_value value);

/* Each returns a position in its table. */
uint32_t jl_otlp_string(struct jl_otlp_dictionary *dictionary, const char *text);
uint32_t jl_otlp_attribute(struct jl_otlp_dictionary *dictionary, const char *key,
                           struct jl_otlp_value value);
uint32_t jl_otlp_stack(struct jl_otlp_dictionary *dictionary, uint32_t stack);

void jl_otlp_put_dictionary(struct jl_buffer *message, unsigned field,
                            const struct jl_otlp_dictionary *dictionary);

#endif
