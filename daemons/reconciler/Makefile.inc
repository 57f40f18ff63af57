lockstep_reconciler_SOURCES = \
	daemons/reconciler/main.c \
	daemons/reconciler/pass.c daemons/reconciler/pass.h \
	daemons/reconciler/plan.c daemons/reconciler/plan.h \
	daemons/reconciler/reconciler.h \
	daemons/reconciler/turn.c daemons/reconciler/turn.h \
	daemons/reconciler/waiters.c daemons/reconciler/waiters.h \
	daemons/reconciler/watch.c daemons/reconciler/watch.h
