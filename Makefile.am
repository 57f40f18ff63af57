AM_CPPFLAGS = -I$(top_srcdir) $(DEPS_CFLAGS:-I%=-isystem %) $(KAFKA_CFLAGS) $(AMQP_CFLAGS) \
	-DSYSCONFDIR='"$(sysconfdir)"' -DRUNSTATEDIR='"$(runstatedir)"' \
	-DPKGLIBEXECDIR='"$(pkglibexecdir)"' -DPKGDATADIR='"$(pkgdatadir)"'
WARNINGS = -Wall -Wextra -Wshadow -Wformat=2 -Wmissing-prototypes -Wstrict-prototypes -Wvla \
	-Wno-unused-parameter -Wno-missing-field-initializers
AM_CFLAGS = -std=gnu23 $(WARNINGS) $(MODE_FLAGS)

# Each program loads only the libraries that it calls.
AM_LDFLAGS = -Wl,--as-needed
LDADD = libcommon.a $(DEPS_LIBS) $(KAFKA_LIBS) $(AMQP_LIBS) -lm

sbin_PROGRAMS = lockstepd
bin_PROGRAMS = lockstepctl
pkglibexec_PROGRAMS = lockstep-poller lockstep-executor lockstep-outbox \
	lockstep-inbox lockstep-reconciler
noinst_LIBRARIES = libcommon.a
EXTRA_DIST = .clang-format .clang-tidy .python-version pyproject.toml
CLEANFILES =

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
include tests/fuzz/Makefile.inc
include etc/Makefile.inc
include docs/Makefile.inc
include contrib/Makefile.inc

check_PROGRAMS = tests/unit/units
tests_unit_units_CPPFLAGS = $(AM_CPPFLAGS) $(CMOCKA_CFLAGS)
tests_unit_units_LDADD = $(LDADD) $(CMOCKA_LIBS)

# Whole folders are shipped and installed, without what building or running leaves in them.
COPY_FROM_SOURCE = tar -C $(srcdir) -cf - --mode=u+w,go-w --exclude=.deps --exclude=.dirstamp \
	--exclude='*.o' --exclude='*~' --exclude=tests/unit/units --exclude=__pycache__ \
	--exclude=node_modules --exclude=target

dist-hook:
	$(COPY_FROM_SOURCE) contrib tests | tar -C $(distdir) -xf - --no-same-owner

install-data-local: install-config install-examples
uninstall-local: uninstall-config uninstall-examples

check-local: tests/unit/units$(EXEEXT)
	tests/unit/units

TIDY_TARGETS = $(patsubst %,tidy/%,$(filter %.c,$(SOURCES)))
tidy: $(TIDY_TARGETS)
tidy/%: autoconfig.h
	$(AM_V_at)clang-tidy-22 --quiet $(srcdir)/$* -- -I. $(AM_CPPFLAGS) -std=gnu23 $(WARNINGS) \
		-fno-caret-diagnostics
.PHONY: tidy
