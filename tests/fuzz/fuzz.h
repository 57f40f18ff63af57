/* What the libFuzzer targets share. Each defines `fuzz`, and asserts what must hold for any input.
 */
#pragma once

#include "common/base/base.h"

/* A NUL follows the bytes. */
void fuzz(const char *bytes, size_t length);

/* Reads each byte of a text, which may be NULL, so that ASan sees one that was freed. */
void fuzz_read(const char *text);

/* libFuzzer's side. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
