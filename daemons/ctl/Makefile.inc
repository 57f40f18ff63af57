lockstepctl_SOURCES = \
	daemons/ctl/adopt.c \
	daemons/ctl/check.c \
	daemons/ctl/commands.h \
	daemons/ctl/config.c \
	daemons/ctl/deploy.c \
	daemons/ctl/erase.c \
	daemons/ctl/events.c \
	daemons/ctl/findings.c \
	daemons/ctl/handlers.c daemons/ctl/handlers.h \
	daemons/ctl/job_repairs.c \
	daemons/ctl/job_types.c daemons/ctl/job_types.h \
	daemons/ctl/jobs.c \
	daemons/ctl/main.c \
	daemons/ctl/migrate.c \
	daemons/ctl/output.c daemons/ctl/output.h \
	daemons/ctl/repair.c daemons/ctl/repair.h \
	daemons/ctl/servers.c daemons/ctl/servers.h \
	daemons/ctl/steer.c \
	daemons/ctl/trace.c daemons/ctl/trace.h \
	daemons/ctl/trace_page.c \
	daemons/ctl/trace_text.c \
	daemons/ctl/try.c \
	daemons/ctl/versions.c
