/*
 * A profile as the page reads it (viewer/payload.js): a run of columns, each of them
 *
 *     text "table.column", number kind, content
 *
 * A number is an unsigned LEB128, and a text is its length and its UTF-8. The content is a count
 * and that many numbers; or a count and the differences between neighbours, zigzag coded; or one
 * text, in which each item ends in a newline. A column holds values that are alike, so it deflates
 * well and is read straight into a typed array.
 *
 * The writer and the reader are always of the same version, so the format may change freely.
 */
#ifndef JL_WEB_COLUMNS_H
#define JL_WEB_COLUMNS_H

#include "profile/profile.h"
#include "profile/sink.h"

void jl_write_columns(const struct jl_profile *profile, struct jl_sink *sink);

#endif
