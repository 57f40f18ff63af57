lockstep_inbox_SOURCES = \
	daemons/inbox/bodies.c daemons/inbox/bodies.h \
	daemons/inbox/commands.c \
	daemons/inbox/connections.c daemons/inbox/connections.h \
	daemons/inbox/consumers.c daemons/inbox/consumers.h \
	daemons/inbox/events.c \
	daemons/inbox/inbox.h \
	daemons/inbox/main.c \
	daemons/inbox/problem.c daemons/inbox/problem.h \
	daemons/inbox/routes.c daemons/inbox/routes.h \
	daemons/inbox/senders.c daemons/inbox/senders.h \
	daemons/inbox/server.c daemons/inbox/server.h \
	daemons/inbox/store.c daemons/inbox/store.h \
	daemons/inbox/waits.c
