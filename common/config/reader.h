/*
 * Reads the INI files. The syntax is read here, not by a library, because whether "#" or a quote
 * belongs to a value depends on the setting: a password keeps what a number would shed.
 */
#pragma once

#include "common/config/source.h"

/* Reads source->path, then the files named *.conf in the conf.d beside it, in order of name. */
bool reader_read(struct source *source, GError **error);

/* Fills in the secrets given as KEY_file. */
bool reader_read_secrets(struct source *source, GError **error);
