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
