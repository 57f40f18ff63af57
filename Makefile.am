AM_CPPFLAGS = -I$(top_srcdir) $(DEPS_CFLAGS:-I%=-isystem %) $(KAFKA_CFLAGS) $(AMQP_CFLAGS) \
	-DSYSCONFDIR='"$(sysconfdir)"' -DRUNSTATEDIR='"$(runstatedir)"' \
	-DPKGLIBEXECDIR='"$(pkglibexecdir)"' -DPKGDATADIR='"$(pkgdatadir)"'
WARNINGS = -Wall -Wextra -Wshadow -Wformat=2 -Wmissing-prototypes -Wstrict-prototypes -Wvla \
	-Wno-unused-parameter -Wno-missing-field-initializers
AM_CFLAGS = -std=gnu11 $(WARNINGS) $(MODE_FLAGS)

# Each program loads only the libraries that it calls.
AM_LDFLAGS = -Wl,--as-needed
LDADD = libcommon.a $(DEPS_LIBS) $(KAFKA_LIBS) $(AMQP_LIBS) -lm

sbin_PROGRAMS = lockstepd
bin_PROGRAMS = lockstepctl
pkglibexec_PROGRAMS = lockstep-poller lockstep-executor lockstep-outbox \
	lockstep-inbox lockstep-reconciler
noinst_LIBRARIES = libcommon.a

include common/Makefile.inc
include daemons/supervisor/Makefile.inc
include daemons/poller/Makefile.inc
include daemons/executor/Makefile.inc
include daemons/outbox/Makefile.inc
include daemons/inbox/Makefile.inc
include daemons/reconciler/Makefile.inc
include daemons/ctl/Makefile.inc
include sql/Makefile.inc
include tests/unit/Makefile.inc

dist_doc_DATA = \
	README.md \
	etc/lockstep.conf

manualdir = $(docdir)/docs
dist_manual_DATA = \
	docs/architecture.md \
	docs/configuration.md \
	docs/engines.md \
	docs/guarantees.md \
	docs/handlers.md \
	docs/inbox.md \
	docs/openapi.yaml \
	docs/operation.md \
	docs/outbox.md \
	docs/performance.md \
	docs/sql.md \
	docs/testing.md \
	docs/wizard.png

check_PROGRAMS = tests/unit/units
tests_unit_units_CPPFLAGS = $(AM_CPPFLAGS) $(CMOCKA_CFLAGS)
tests_unit_units_LDADD = $(LDADD) $(CMOCKA_LIBS)

check-local: tests/unit/units$(EXEEXT)
	tests/unit/units

TIDY_TARGETS = $(patsubst %,tidy/%,$(filter %.c,$(SOURCES)))
tidy: $(TIDY_TARGETS)
tidy/%: autoconfig.h
	$(AM_V_at)clang-tidy --quiet $(srcdir)/$* -- -I. $(AM_CPPFLAGS) -std=gnu11 $(WARNINGS) \
		-fno-caret-diagnostics
.PHONY: tidy
