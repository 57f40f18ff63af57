# Only tests/fuzz/run builds these, with clang.
FUZZERS = tests/fuzz/config tests/fuzz/frames tests/fuzz/replies tests/fuzz/results \
	tests/fuzz/signatures
EXTRA_PROGRAMS = $(FUZZERS)
FUZZ_SHARED = tests/fuzz/fuzz.c tests/fuzz/fuzz.h
FUZZ_LINK = $(AM_LDFLAGS) -fsanitize=fuzzer
FUZZ_JSON_LINK = $(FUZZ_LINK) -Wl,--wrap=json_object_object_get,--wrap=g_strcmp0

tests_fuzz_config_SOURCES = tests/fuzz/config.c $(FUZZ_SHARED)
tests_fuzz_config_LDFLAGS = $(FUZZ_LINK) -Wl,--wrap=fopen
tests_fuzz_frames_SOURCES = tests/fuzz/frames.c $(FUZZ_SHARED)
tests_fuzz_frames_LDFLAGS = $(FUZZ_LINK)
tests_fuzz_replies_SOURCES = tests/fuzz/replies.c tests/fuzz/mutator.c $(FUZZ_SHARED)
tests_fuzz_replies_LDFLAGS = $(FUZZ_JSON_LINK)
tests_fuzz_results_SOURCES = tests/fuzz/results.c tests/fuzz/mutator.c $(FUZZ_SHARED)
tests_fuzz_results_LDFLAGS = $(FUZZ_JSON_LINK)
tests_fuzz_signatures_SOURCES = tests/fuzz/signatures.c daemons/inbox/senders.c $(FUZZ_SHARED)
tests_fuzz_signatures_LDFLAGS = $(FUZZ_LINK)

fuzzers: $(FUZZERS)
.PHONY: fuzzers
