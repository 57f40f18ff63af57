lockstep_poller_SOURCES = \
	daemons/poller/feed.c daemons/poller/feed.h \
	daemons/poller/fetch.c daemons/poller/fetch.h \
	daemons/poller/held.c daemons/poller/held.h \
	daemons/poller/keys.c daemons/poller/keys.h \
	daemons/poller/main.c \
	daemons/poller/report.c daemons/poller/report.h \
	daemons/poller/strays.c daemons/poller/strays.h
