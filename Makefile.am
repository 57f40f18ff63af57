AM_CPPFLAGS = -I$(top_srcdir) $(DEPS_CFLAGS:-I%=-isystem %) \
	-DSYSCONFDIR='"$(sysconfdir)"' -DRUNSTATEDIR='"$(runstatedir)"' \
	-DPKGLIBEXECDIR='"$(pkglibexecdir)"' -DPKGDATADIR='"$(pkgdatadir)"'
WARNINGS = -Wall -Wextra -Wshadow -Wformat=2 -Wmissing-prototypes -Wstrict-prototypes -Wvla \
	-Wno-unused-parameter -Wno-missing-field-initializers
AM_CFLAGS = -std=gnu11 $(WARNINGS) $(MODE_FLAGS)

# Each program loads only the libraries that it calls.
AM_LDFLAGS = -Wl,--as-needed
LDADD = libcommon.a $(DEPS_LIBS) -lm

sbin_PROGRAMS = lockstepd
bin_PROGRAMS = lockstepctl
pkglibexec_PROGRAMS = lockstep-poller lockstep-executor lockstep-outbox \
	lockstep-inbox lockstep-reconciler
noinst_LIBRARIES = libcommon.a

libcommon_a_SOURCES = \
	common/base/backoff.c common/base/backoff.h \
	common/base/base.h \
	common/base/json.c common/base/json.h \
	common/base/log.c common/base/log.h \
	common/base/loop.c common/base/loop.h \
	common/base/role.h \
	common/base/text.c common/base/text.h \
	common/child/child.c common/child/child.h \
	common/child/gate.c common/child/gate.h \
	common/child/health.c common/child/health.h \
	common/child/metrics.c common/child/metrics.h \
	common/config/config.c common/config/config.h \
	common/config/describe.c \
	common/config/environment.c common/config/environment.h \
	common/config/reader.c common/config/reader.h \
	common/config/rules.c common/config/rules.h \
	common/config/settings.c common/config/settings.h \
	common/config/source.c common/config/source.h \
	common/config/values.c common/config/values.h \
	common/engine/auth.c common/engine/auth.h \
	common/engine/bpmn.c common/engine/bpmn.h \
	common/engine/camunda7.c common/engine/camunda7.h \
	common/engine/camunda7_callers.c \
	common/engine/camunda7_catcher.c \
	common/engine/camunda7_commands.c \
	common/engine/camunda7_messages.c \
	common/engine/camunda7_sightings.c \
	common/engine/camunda7_variables.c \
	common/engine/camunda8.c common/engine/camunda8.h \
	common/engine/camunda8_commands.c \
	common/engine/camunda8_sightings.c \
	common/engine/commands.h \
	common/engine/engine.c common/engine/engine.h \
	common/engine/inquiry.c common/engine/inquiry.h \
	common/engine/numbers.c common/engine/numbers.h \
	common/engine/request.c common/engine/request.h \
	common/engine/sightings.h \
	common/handler/call.c common/handler/call.h \
	common/handler/fault.c common/handler/fault.h \
	common/handler/signature.c common/handler/signature.h \
	common/http/client.c common/http/client.h \
	common/http/listener.c common/http/listener.h \
	common/http/signature.c common/http/signature.h \
	common/ipc/channel.c common/ipc/channel.h \
	common/ipc/messages.c common/ipc/messages.h \
	common/ipc/wiring.c common/ipc/wiring.h \
	common/pg/connect.c common/pg/connect.h \
	common/pg/pool.c common/pg/pool.h \
	common/pg/session.c common/pg/session.h

lockstepd_SOURCES = \
	daemons/supervisor/admin.c daemons/supervisor/admin.h \
	daemons/supervisor/control.c daemons/supervisor/control.h \
	daemons/supervisor/crew.c daemons/supervisor/crew.h \
	daemons/supervisor/exposition.c daemons/supervisor/exposition.h \
	daemons/supervisor/main.c \
	daemons/supervisor/process.c daemons/supervisor/process.h \
	daemons/supervisor/reload.c daemons/supervisor/reload.h \
	daemons/supervisor/status.c daemons/supervisor/status.h

lockstep_poller_SOURCES = \
	daemons/poller/feed.c daemons/poller/feed.h \
	daemons/poller/fetch.c daemons/poller/fetch.h \
	daemons/poller/held.c daemons/poller/held.h \
	daemons/poller/keys.c daemons/poller/keys.h \
	daemons/poller/main.c \
	daemons/poller/report.c daemons/poller/report.h \
	daemons/poller/strays.c daemons/poller/strays.h

lockstep_executor_SOURCES = \
	daemons/executor/answers.c daemons/executor/answers.h \
	daemons/executor/breaker.c daemons/executor/breaker.h \
	daemons/executor/catalog.c daemons/executor/catalog.h \
	daemons/executor/dispatch.c daemons/executor/dispatch.h \
	daemons/executor/events.c daemons/executor/events.h \
	daemons/executor/flush.c daemons/executor/flush.h \
	daemons/executor/links.c daemons/executor/links.h \
	daemons/executor/main.c \
	daemons/executor/run.c daemons/executor/run.h \
	daemons/executor/settle.c daemons/executor/settle.h \
	daemons/executor/task.c daemons/executor/task.h \
	daemons/executor/types.c daemons/executor/types.h

lockstep_outbox_SOURCES = \
	daemons/outbox/delivery.c daemons/outbox/delivery.h \
	daemons/outbox/instances.c \
	daemons/outbox/main.c \
	daemons/outbox/messages.c \
	daemons/outbox/round.c daemons/outbox/round.h \
	daemons/outbox/survey.c daemons/outbox/survey.h \
	daemons/outbox/target.c daemons/outbox/target.h \
	daemons/outbox/user_tasks.c \
	daemons/outbox/webhooks.c

lockstep_inbox_SOURCES = \
	daemons/inbox/bodies.c daemons/inbox/bodies.h \
	daemons/inbox/commands.c \
	daemons/inbox/connections.c daemons/inbox/connections.h \
	daemons/inbox/events.c \
	daemons/inbox/inbox.h \
	daemons/inbox/main.c \
	daemons/inbox/routes.c daemons/inbox/routes.h \
	daemons/inbox/senders.c daemons/inbox/senders.h \
	daemons/inbox/server.c daemons/inbox/server.h \
	daemons/inbox/store.c daemons/inbox/store.h \
	daemons/inbox/waits.c

lockstep_reconciler_SOURCES = \
	daemons/reconciler/main.c \
	daemons/reconciler/watch.c daemons/reconciler/watch.h

lockstepctl_SOURCES = \
	daemons/ctl/check.c \
	daemons/ctl/commands.h \
	daemons/ctl/config.c \
	daemons/ctl/deploy.c \
	daemons/ctl/events.c \
	daemons/ctl/handlers.c daemons/ctl/handlers.h \
	daemons/ctl/jobs.c \
	daemons/ctl/main.c \
	daemons/ctl/migrate.c \
	daemons/ctl/output.c daemons/ctl/output.h \
	daemons/ctl/servers.c daemons/ctl/servers.h \
	daemons/ctl/steer.c \
	daemons/ctl/try.c

nobase_dist_pkgdata_DATA = \
	sql/prepare.sql \
	sql/functions/access.sql \
	sql/functions/commands.sql \
	sql/functions/enqueue.sql \
	sql/functions/events.sql \
	sql/functions/inbox.sql \
	sql/functions/jobs.sql \
	sql/functions/lanes.sql \
	sql/functions/outcomes.sql \
	sql/functions/rounds.sql \
	sql/functions/signatures.sql \
	sql/functions/transitions.sql \
	sql/functions/waits.sql \
	sql/migrations/001_jobs.sql \
	sql/migrations/002_outbox.sql \
	sql/migrations/003_inbox.sql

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
tests_unit_units_SOURCES = \
	tests/unit/main.c \
	tests/unit/test_backoff.c \
	tests/unit/test_bpmn.c \
	tests/unit/test_config.c \
	tests/unit/test_faults.c \
	tests/unit/test_json.c \
	tests/unit/test_messages.c \
	tests/unit/test_text.c \
	tests/unit/test_variables.c \
	tests/unit/units.h

check-local: tests/unit/units$(EXEEXT)
	tests/unit/units

TIDY_TARGETS = $(patsubst %,tidy/%,$(filter %.c,$(SOURCES)))
tidy: $(TIDY_TARGETS)
tidy/%: autoconfig.h
	$(AM_V_at)clang-tidy --quiet $(srcdir)/$* -- -I. $(AM_CPPFLAGS) -std=gnu11 $(WARNINGS) \
		-fno-caret-diagnostics
.PHONY: tidy
