lockstep_executor_SOURCES = \
	daemons/executor/answers.c daemons/executor/answers.h \
	daemons/executor/breaker.c daemons/executor/breaker.h \
	daemons/executor/catalog.c daemons/executor/catalog.h \
	daemons/executor/convoy.c daemons/executor/convoy.h \
	daemons/executor/deferrals.c daemons/executor/deferrals.h \
	daemons/executor/dispatch.c daemons/executor/dispatch.h \
	daemons/executor/events.c daemons/executor/events.h \
	daemons/executor/flush.c daemons/executor/flush.h \
	daemons/executor/links.c daemons/executor/links.h \
	daemons/executor/main.c \
	daemons/executor/programs.c daemons/executor/programs.h \
	daemons/executor/routes.c daemons/executor/routes.h \
	daemons/executor/run.c daemons/executor/run.h \
	daemons/executor/service.c daemons/executor/service.h \
	daemons/executor/settle.c daemons/executor/settle.h \
	daemons/executor/task.c daemons/executor/task.h \
	daemons/executor/types.c daemons/executor/types.h \
	daemons/executor/vetting.c daemons/executor/vetting.h \
	daemons/executor/web.c \
	daemons/executor/witness.c daemons/executor/witness.h
