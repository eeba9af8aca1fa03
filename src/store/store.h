/* The profile file: a SQLite database. docs/schema.md describes its tables. */
#ifndef JL_STORE_STORE_H
#define JL_STORE_STORE_H

#include "profile/profile.h"
#include "support/message.h"

struct jl_store;

/*
 * Starts a profile for path in a temporary file beside it, after checking that path could be
 * replaced. Whatever is at path stays until jl_store_publish. Returns NULL on failure.
 */
struct jl_store *jl_store_create(const char *path, struct jl_error *error);

/*
 * Saves, in one transaction, the rows that the profile has gained or changed since the last commit,
 * and its facts. The samples are saved in order and then removed from the profile. After a failure,
 * such as a full disk, the file is as it was at the last commit. While a reader has the file
 * locked, the work is put off to a later commit; only that of a finished profile waits for the
 * lock. Many samples are written in the background, and a failure there is the next commit's.
 */
bool jl_store_commit(struct jl_store *store, struct jl_profile *profile, struct jl_error *error);

/* The same, but it waits for the lock whether or not the profile is finished. */
bool jl_store_commit_patiently(struct jl_store *store, struct jl_profile *profile,
                               struct jl_error *error);

/*
 * Makes later commits take the next part of the recording, in place of this profile. Returns false,
 * and does nothing, if the last commit was put off or has failed.
 */
bool jl_store_end_part(struct jl_store *store, const struct jl_profile *profile);

/*
 * Gives an already committed sample another stack and flags at the next commit, because names came
 * late. Samples are numbered from 0 in the order in which they were added.
 */
void jl_store_revise(struct jl_store *store, uint64_t sample_number, uint32_t stack, uint8_t flags);

/* Puts the file at its path, after at least one commit. Commits may go on, and survive SIGKILL. */
bool jl_store_publish(struct jl_store *store, struct jl_error *error);

/* Leaves one self-contained file if it was published, and none if it was not. Accepts NULL. */
void jl_store_close(struct jl_store *store);

/* Removes a profile, and the journal that a killed recorder may have left with it. */
void jl_store_remove(const char *path);

/*
 * Reads a profile, checking every reference in it. Of a damaged one it keeps what is whole, with a
 * warning. Returns NULL on failure.
 */
struct jl_profile *jl_store_load(const char *path, struct jl_error *error);

#endif
