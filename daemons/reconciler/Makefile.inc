lockstep_reconciler_SOURCES = \
	daemons/reconciler/main.c \
	daemons/reconciler/watch.c daemons/reconciler/watch.h
