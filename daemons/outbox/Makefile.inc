lockstep_outbox_SOURCES = \
	daemons/outbox/delivery.c daemons/outbox/delivery.h \
	daemons/outbox/instances.c \
	daemons/outbox/main.c \
	daemons/outbox/messages.c \
	daemons/outbox/publications.c \
	daemons/outbox/round.c daemons/outbox/round.h \
	daemons/outbox/survey.c daemons/outbox/survey.h \
	daemons/outbox/target.c daemons/outbox/target.h \
	daemons/outbox/user_tasks.c \
	daemons/outbox/webhooks.c
